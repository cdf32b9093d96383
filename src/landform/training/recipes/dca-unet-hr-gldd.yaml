# The DCA-UNet paper on HR-GLDD.
base: dca-unet-landslide4sense
augmentation: {flip: false}
