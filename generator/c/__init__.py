"""What the C and OpenCL C back ends share."""
