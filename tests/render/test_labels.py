import numpy as np

from charge.render.labels import Labels


def tag(random_ids, layer=0):
    """What the shader writes for an instance behind `layer` cut-outs, each with the largest random number."""
    channels = np.zeros((1, len(random_ids), 4), np.float32)
    for depth in range(layer + 1):
        random = np.float32(random_ids / (2**32 - 1)) if depth == layer else np.float32(1)
        channels[..., depth % 3] += (1 + random) * np.float32(2.0 ** (9 * depth - 120))
    return channels


def instances(count):
    random_ids = np.unique(np.random.default_rng(1).integers(0, 2**32, count))
    keys = np.column_stack([np.full(len(random_ids), 7), random_ids])
    dynamic = np.arange(len(keys)) % 2 == 1
    return Labels(keys, [f"Forest/Tree/{n}" for n in range(len(keys))], dynamic), random_ids, dynamic


def test_instances_are_told_apart_behind_any_number_of_cut_outs():
    labels, random_ids, _ = instances(300)
    for layer in range(28):
        ids = labels.segment(np.full((1, 300), 7), tag(random_ids, layer))[0]
        assert [labels.objects[id_].name for id_ in ids] == [f"Forest/Tree/{n}" for n in range(300)]


def test_a_pixel_without_a_tag_is_never_given_to_an_instance():
    labels, _, _ = instances(300)
    tags = np.float32([[[0] * 4, [np.inf] * 4, [0] * 4]])
    ids = labels.segment(np.array([[7, 7, 0]]), tags)[0]
    assert ids[2] == 0 and {labels.objects[id_].name for id_ in ids[:2]} == {"Forest/Tree/(other instances)"}


def test_more_instances_than_ids_share_them_and_keep_their_masks():
    labels, random_ids, dynamic = instances(70_000)
    ids = labels.segment(np.full((1, len(random_ids)), 7), tag(random_ids))[0]
    assert len(labels.objects) < 10
    found = labels.is_dynamic[ids]
    assert found[dynamic].all()  # a tag that is too close to a moving one's counts as moving
    assert (~found[~dynamic]).mean() > 0.95
