"""Splatting as its equations state it: every Gaussian at every pixel, in float64, with autograd."""

from types import SimpleNamespace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from charge.geometry.camera import Camera, look_at
from charge.splat.gaussians import Gaussians


def oblique_camera(width=45, height=27):
    """Off-centre, with oblong pixels, and by default a size that is no multiple of any tile."""
    K = np.array([[0.9 * width, 0, 0.37 * width], [0, 1.1 * width, 0.61 * height], [0, 0, 1]])
    pose = look_at(np.array([2.0, -3.0, 1.5]), np.zeros(3))
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("z", 0.3).as_matrix()
    return Camera(K, pose, width, height)


def random_gaussians(count=150, terms=16, channels=0, size=0.15, seed=0):
    """Around `oblique_camera`'s target: some out of view or behind, some too faint, some above the cap."""
    rng = np.random.default_rng(seed)
    arrays = {
        "means": rng.normal(size=(count, 3)) * rng.choice([0.7, 3], (count, 1), p=[0.8, 0.2]),
        "quaternions": rng.normal(size=(count, 4)),
        "scales": size * np.exp(rng.normal(0, 0.7, (count, 3))),
        "opacities": rng.uniform(-0.1, 1.3, count).clip(0.001, 1),
    }
    if terms:
        arrays["harmonics"] = rng.normal(0, 0.7, (count, terms, 3))
    if channels:
        arrays["channels"] = rng.normal(size=(count, channels))
    return Gaussians(**{name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()})


def basis(direction):
    x, y, z = direction.unbind(-1)
    xx, yy, zz = x * x, y * y, z * z
    degrees = [
        [0.28209479 + 0 * x],
        [-0.48860251 * y, 0.48860251 * z, -0.48860251 * x],
        [1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (2 * zz - xx - yy)],
        [-1.09254843 * x * z, 0.54627422 * (xx - yy)],
        [-0.59004359 * y * (3 * xx - yy), 2.89061144 * x * y * z, -0.45704580 * y * (4 * zz - xx - yy)],
        [0.37317633 * z * (2 * zz - 3 * xx - 3 * yy), -0.45704580 * x * (4 * zz - xx - yy)],
        [1.44530572 * z * (xx - yy), -0.59004359 * x * (xx - 3 * yy)],
    ]
    return torch.stack([term for terms in degrees for term in terms], -1)


def rotate(quaternions, vector):
    unit = quaternions / quaternions.norm(dim=1, keepdim=True)
    w, axis = unit[:, :1], unit[:, 1:]
    return vector + 2 * torch.linalg.cross(axis, torch.linalg.cross(axis, vector[None]) + w * vector)


def reference(gaussians, camera, degree=None, background=None, near_z=0, blur_px2=0.3, compensate_blur=False):
    g = SimpleNamespace(**{name: tensor.double() for name, tensor in gaussians.tensors().items()})
    K, view = torch.tensor(camera.K), torch.tensor(camera.camera_from_world[:3, :3])
    focal, principal, size = K.diagonal()[:2], K[:2, 2], torch.tensor([camera.width, camera.height])
    offsets = g.means - torch.tensor(camera.position)
    points = offsets @ view.T
    z = points[:, 2:]
    centres = focal * points[:, :2] / z + principal
    tangents = (centres.clamp(-0.15 * size, 1.15 * size) - principal) / focal
    jacobian = torch.cat([torch.diag_embed(focal / z), (-focal * tangents / z)[..., None]], -1)
    axes = torch.stack([rotate(g.quaternions, axis) for axis in torch.eye(3).double()], -1)
    spread = jacobian @ view @ (axes * g.scales[:, None])
    sharp = spread @ spread.mT
    covariance = sharp + blur_px2 * torch.eye(2).double()
    opacities = g.opacities * (sharp.det() / covariance.det()).sqrt() if compensate_blur else g.opacities

    sigmas = (2 * (255 * opacities).clamp_min(1).log()).sqrt().clamp_max(3.33)
    radii = (sigmas[:, None] * covariance.diagonal(dim1=1, dim2=2).sqrt()).ceil()
    visible = ((centres + radii > 0) & (centres - radii < size) & (z > near_z) & (radii > 0)).all(1)

    columns = [g.channels] if gaussians.channels is not None else []
    if gaussians.harmonics is not None:
        terms = g.harmonics.shape[1] if degree is None else (degree + 1) ** 2
        values = basis(offsets / offsets.norm(dim=1, keepdim=True))[:, :terms, None]
        columns.insert(0, (0.5 + (values * g.harmonics[:, :terms]).sum(1)).clamp_min(0))

    apart = centres - torch.tensor(camera.pixel_centres())[:, :, None]
    if apart.requires_grad:
        apart.retain_grad()
    distances = torch.einsum("hwni,nij,hwnj->hwn", apart, covariance.inverse(), apart)
    alpha = (opacities * torch.exp(-distances / 2)).clamp_max(0.999)
    order = z[:, 0].argsort(stable=True)
    alpha = torch.where((alpha >= 1 / 255) & (z[:, 0] > near_z), alpha, 0)[..., order]
    after = (1 - alpha).cumprod(-1)
    weights = torch.where(after > 1e-4, alpha * after / (1 - alpha), 0)
    image, coverage = weights @ torch.cat(columns, 1)[order], weights.sum(-1)
    return SimpleNamespace(
        image=image if background is None else image + (1 - coverage[..., None]) * background,
        alpha=coverage,
        weighted_depth_z=weights @ z[order, 0],
        radii_px=(radii * visible[:, None]).int(),
        position_gradient_px=lambda: apart.grad.sum((0, 1)),
    )


def outcome(draw, gaussians, camera, device="cpu", **options):
    """Every output of `draw`, and every gradient of one fixed, random, linear loss of them all."""
    leaves = {name: t.detach().to(device).requires_grad_() for name, t in gaussians.tensors().items()}
    gaussians = Gaussians(**leaves)
    if "background" in options:
        background = torch.tensor(options["background"], device=device, requires_grad=True)
        leaves["background"] = options["background"] = background
    drawn = draw(gaussians, camera, **options)
    results = {name: getattr(drawn, name) for name in ("image", "alpha", "weighted_depth_z")}
    generator = torch.Generator().manual_seed(0)
    sum((r * torch.randn(r.shape, generator=generator).to(device)).sum() for r in results.values()).backward()
    results |= {f"d_{name}": leaf.grad for name, leaf in leaves.items()}
    results["d_position"] = drawn.position_gradient_px()
    results["radii_px"] = drawn.radii_px
    return {name: result.detach().cpu().double() for name, result in results.items()}


def assert_agree(actual, expected, tolerance):
    """Each value within `tolerance` of its tensor's largest, and radii exactly."""
    for name, value in actual.items():
        largest = float(expected[name].abs().max()) if value.numel() and name != "radii_px" else 0
        np.testing.assert_allclose(
            value, expected[name], rtol=0, atol=tolerance * largest, equal_nan=False, err_msg=name
        )
