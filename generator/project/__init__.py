"""What a user's project sees: the specs that name kernels, and the folders of generated source."""
