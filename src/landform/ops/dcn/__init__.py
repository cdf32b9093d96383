"""The DCNv4 operator."""
