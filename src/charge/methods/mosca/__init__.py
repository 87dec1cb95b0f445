"""`mosca`: MoSca (Lei et al., 2025). Gaussians from all frames, carried by a scaffold of lifted tracks."""
