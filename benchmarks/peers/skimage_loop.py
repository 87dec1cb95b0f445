"""PSNR and SSIM, with their -D and -S forms, in scikit-image."""

from functools import partial

from pairs import box_of, print_means, read_pairs
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

psnr = partial(peak_signal_noise_ratio, data_range=1)
ssim = partial(
    structural_similarity, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, data_range=1
)
rows = []
for truth, render, mask in read_pairs():
    a, b = truth / 255, render / 255
    rows.append({"psnr": psnr(a, b), "psnr_s": psnr(a[~mask], b[~mask]), "ssim": ssim(a, b)})
    if mask.any():
        box = box_of(mask)
        rows[-1] |= {"psnr_d": psnr(a[mask], b[mask]), "ssim_d": ssim(a[box], b[box])}
print_means(rows)
