"""The Wav2Vec2 forward pass as Triton kernels, for NVIDIA GPUs from Ampere on."""
