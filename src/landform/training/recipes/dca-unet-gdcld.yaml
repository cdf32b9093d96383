# The DCA-UNet paper on GDCLD: 512-pixel crops, which give patches of 4, tested at a stride of 256.
base: dca-unet-landslide4sense
window: 512
augmentation: {zoom: [0.5, 2]}
