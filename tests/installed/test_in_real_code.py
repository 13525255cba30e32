"""Each "In real code" note: our worked answer against the library's function."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
import transformers
from numpy import array
from PIL import Image
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch.nn.utils import rnn
from torch.testing import assert_close
from torch.utils.data import default_collate
from torch_geometric import nn as graph_nn
from torch_geometric import utils as graph_utils
from transformers.image_transforms import center_crop
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

from benchmarks.answers import solutions

ours = SimpleNamespace(**solutions(Path(__file__).parents[2]))
TEXTS = [[5, 3, 7, 2], [4, 6]]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def llama(kind=transformers.LlamaForCausalLM):
    sizes = {"hidden_size": 12, "intermediate_size": 8, "num_attention_heads": 3}
    config = transformers.LlamaConfig(vocab_size=9, num_hidden_layers=1, pad_token_id=0, **sizes)
    return kind(config).eval()


def tokenized(side):
    words = Tokenizer(WordLevel({str(number): number for number in range(9)}))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="0")
    return tokenizer.pad({"input_ids": TEXTS}, padding_side=side, return_tensors="pt")


# Lesson 02


def test_default_collate_is_make_batch_and_needs_equal_shapes():
    samples = list(torch.rand(4, 3, 2, 5))
    assert_close(default_collate(samples), ours.make_batch(samples))
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        default_collate([torch.ones(2), torch.ones(3)])


def test_pad_sequence_gives_the_batch_with_time_first_and_no_mask():
    sequences = [torch.tensor(text) for text in TEXTS]
    batch, _ = ours.pad_and_stack(sequences, -1)
    assert_close(rnn.pad_sequence(sequences, batch_first=True, padding_value=-1), batch)
    assert_close(rnn.pad_sequence(sequences, padding_value=-1), batch.T)


def test_a_tokenizer_pads_and_gives_an_integer_mask():
    batch, mask = ours.pad_and_stack([torch.tensor(text) for text in TEXTS], 0)
    assert_close(dict(tokenized("right")), {"input_ids": batch, "attention_mask": mask.long()})


# Lesson 03


def test_unravel_index_takes_the_whole_shape():
    flat = torch.tensor([[0, 7], [19, 13]])
    assert_close(torch.unravel_index(flat, (4, 5)), ours.unravel(flat, 5))


def test_grid_sample_takes_x_and_y_from_minus_one_to_one_and_fills_with_zeros():
    images, coords = torch.rand(2, 3, 4, 5), torch.randint(4, (2, 6, 2))

    def sampled(coords):
        grid = 2 * coords.flip(-1) / torch.tensor([5 - 1, 4 - 1]) - 1
        return F.grid_sample(images, grid[:, None], mode="nearest", align_corners=True)[:, :, 0]

    assert_close(sampled(coords).transpose(1, 2), ours.gather_coords(images, coords))
    coords[:, :2, 0] = torch.tensor([-1, 4])
    flat = coords[..., 0] * 5 + coords[..., 1]
    assert_close(sampled(coords), ours.gather_or_fill(images, flat, 0.0))


def test_cross_entropy_is_minus_token_logprobs_and_ignores_minus_100():
    logits, ids = torch.randn(2, 3, 5), torch.randint(5, (2, 3))
    losses = F.cross_entropy(logits.transpose(1, 2), ids, reduction="none")
    assert_close(-losses, ours.token_logprobs(logits, ids))
    ids[0, 1] = -100
    assert F.cross_entropy(logits.transpose(1, 2), ids, reduction="none")[0, 1] == 0
    with pytest.raises(RuntimeError):
        ours.token_logprobs(logits, ids)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_classifier_reads_the_last_token_that_is_not_the_padding_id(side):
    model, batch = llama(transformers.LlamaForSequenceClassification), tokenized(side)
    ids, mask = batch["input_ids"], batch["attention_mask"]
    scores = model.score(model.model(**batch).last_hidden_state)
    assert_close(model(**batch).logits, ours.last_real_token(scores, mask))
    assert model(**batch).logits.equal(ours.last_token(scores, mask.sum(1))) == (side == "right")
    ids[0, -1] = model.config.pad_token_id
    scores = model.score(model.model(**batch).last_hidden_state)
    assert_close(model(**batch).logits[0], scores[0, -2])


# Lesson 04


@pytest.mark.parametrize("reduce", ["sum", "mean"])
def test_scatter_and_pooling_stop_at_the_largest_id_unless_given_the_size(reduce):
    values, ids = torch.randn(5, 3), torch.tensor([2, 0, 2, 2, 0])
    expected = getattr(ours, f"segment_{reduce}")(values, ids, 4)
    assert_close(graph_utils.scatter(values, ids, dim_size=4, reduce=reduce), expected)
    assert_close(graph_utils.scatter(values, ids, reduce=reduce), expected[:3])
    pool = {"sum": graph_nn.global_add_pool, "mean": graph_nn.global_mean_pool}[reduce]
    assert_close(pool(values, batch=ids, size=4), expected)


def test_the_graph_softmax_is_segment_softmax():
    scores, edge_index = torch.tensor([1000.0, -5, 999, -6]), torch.tensor([[0] * 4, [2, 0, 2, 0]])
    expected = ours.segment_softmax(scores, edge_index[1], 3)
    assert_close(graph_utils.softmax(scores, edge_index[1]), expected)


# Lesson 05


def fitted(patch, height, width):
    return ours.replace_fitted(torch.ones(1, 3, height, width), patch, (0, 0, height, width))[0]


def test_center_crop_crops_as_we_do_and_pads_the_odd_zero_on_the_other_side():
    patch = torch.rand(1, 3, 7, 6)

    def theirs(*size):
        return torch.from_numpy(center_crop(patch[0].numpy(), size, None, "channels_first"))

    assert_close(theirs(4, 5), fitted(patch, 4, 5))
    assert_close(theirs(9, 10), fitted(patch, 9, 10))
    assert_close(theirs(10, 7), fitted(patch, 10, 7).roll((1, 1), (1, 2)))


def test_pillow_pastes_in_place_at_x_and_y_and_its_resize_antialiases():
    target, patch = torch.rand(1, 1, 4, 5), torch.rand(1, 1, 2, 3)
    image = Image.fromarray(target[0, 0].numpy().copy())
    image.paste(Image.fromarray(patch[0, 0].numpy()), (3, -1))
    assert_close(torch.tensor(array(image)), ours.paste(target, patch, -1, 3)[0, 0])

    large = torch.rand(1, 1, 8, 12)
    small = torch.tensor(array(Image.fromarray(large[0, 0].numpy()).resize((3, 2), Image.BILINEAR)))
    assert_close(small, F.interpolate(large, (2, 3), mode="bilinear", antialias=True)[0, 0])
    assert not small.allclose(ours.replace_resized(patch, large, (0, 0, 2, 3))[0, 0], atol=0.01)


def test_slice_scatter_is_splice_for_an_insert_of_the_same_length():
    x, insert = torch.rand(2, 6), torch.rand(2, 3)
    assert_close(x.slice_scatter(insert, 1, 1, 4), ours.splice(x, 1, 4, insert, 1))
    with pytest.raises(RuntimeError):
        x.slice_scatter(insert, 1, 1, 3)


# Lesson 08


def test_simple_conv_is_neighbour_mean():
    features, edge_index = torch.randn(4, 3), torch.tensor([[0, 1, 0, 0, 2], [2, 2, 1, 1, 1]])
    layer = graph_nn.SimpleConv(aggr="mean")
    assert_close(layer(features, edge_index), ours.neighbour_mean(features, *edge_index))


def test_mixtral_is_mix_experts_with_a_small_network_for_each_expert():
    sizes = {"hidden_size": 4, "intermediate_size": 6, "num_attention_heads": 1}
    block = MixtralSparseMoeBlock(transformers.MixtralConfig(num_local_experts=5, **sizes)).eval()
    for weight in block.parameters():
        torch.nn.init.normal_(weight)
    tokens = torch.randn(7, 4)
    # Token t becomes the one-hot row t, so each expert's matrix is its output for every token.
    every_token = torch.ones(7, 1, dtype=torch.int64)
    outputs = torch.stack([block.experts(tokens, e * every_token, every_token) for e in range(5)])
    expected = ours.mix_experts(torch.eye(7), tokens @ block.gate.weight.T, outputs, 2)
    assert_close(block(tokens[None])[0], expected)


def test_a_static_cache_writes_every_sequence_at_the_same_position():
    model, mine = llama(), torch.zeros(2, 3, 8, 4)
    static = transformers.StaticCache(model.config, max_cache_len=8)
    dynamic = transformers.DynamicCache(config=model.config)
    for start, new in ((0, torch.randn(2, 3, 3, 4)), (3, torch.randn(2, 3, 2, 4))):
        ours.write_cache_(mine, new, torch.tensor([start, start]))
        assert_close(static.update(new, new, 0)[0], mine)
        assert_close(dynamic.update(new, new, 0)[0], mine[:, :, : start + new.shape[2]])
    assert isinstance(model(torch.tensor([[1]])).past_key_values, transformers.DynamicCache)


def test_deformable_detr_decodes_by_one_topk_and_puts_x_first():
    heatmap, sizes = torch.randn(2, 3, 4, 5), torch.rand(2, 2, 4, 5)
    pixels = torch.cartesian_prod(torch.arange(4.0), torch.arange(5.0)).expand(2, -1, -1)
    boxes = torch.cat([pixels.flip(2), sizes.flatten(2).mT.flip(2)], dim=2)
    outputs = SimpleNamespace(logits=heatmap.flatten(2).mT.contiguous(), pred_boxes=boxes)
    processor = transformers.DeformableDetrImageProcessorPil()
    found = processor.post_process_object_detection(outputs, threshold=0, top_k=6)
    for theirs, scores, classes, boxes in zip(found, *ours.decode_peaks(heatmap, sizes, 6)):
        x_first = boxes[:, [1, 0, 3, 2]]
        assert_close(theirs, {"scores": scores.sigmoid(), "labels": classes, "boxes": x_first})


# Lesson 09


def test_a_models_loss_shifts_for_you_and_is_a_mean_over_the_batch():
    batch = tokenized("right")
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    output = llama()(**batch, labels=labels)
    terms = (labels[:, 1:] != -100).sum()
    assert_close(output.loss, -ours.sequence_logprob(output.logits, labels).sum() / terms)


def test_left_padding_needs_position_ids_and_minus_100_on_the_first_real_token():
    model, batch, text = llama(), tokenized("left"), torch.tensor(TEXTS[1:])
    ids, mask = batch["input_ids"], batch["attention_mask"]
    alone = ours.sequence_logprob(model(text).logits, text)
    positions = (mask.cumsum(1) - 1).clamp(min=0)
    logits = model(**batch, position_ids=positions).logits
    assert ours.sequence_logprob(logits, ids.masked_fill(mask == 0, -100))[1] < alone - 1
    labels = ids.masked_fill((mask == 0) | (mask.cumsum(1) == 1), -100)
    assert_close(ours.sequence_logprob(logits, labels)[1:], alone)

    given = []
    model.register_forward_pre_hook(lambda _, __, named: given.append(named), with_kwargs=True)
    model.generate(**batch, max_new_tokens=1)
    assert_close(given[0]["position_ids"][mask == 1], positions[mask == 1])


def test_llama_splits_its_heads_as_we_do():
    model, ids = llama(), torch.tensor(TEXTS[:1])
    layer = model.model.layers[0]
    values = layer.self_attn.v_proj(layer.input_layernorm(model.model.embed_tokens(ids)))
    assert_close(model(ids).past_key_values.layers[0].values, ours.split_heads(values, 3))


def test_a_packed_sequence_undoes_its_sort_with_the_inverse_permutation():
    padded, lengths = torch.rand(4, 4, 1), torch.tensor([3, 1, 4, 2])
    packed = rnn.pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
    ranked, order = padded[packed.sorted_indices, :, 0], packed.sorted_indices
    assert_close(ranked[packed.unsorted_indices], ours.restore_order(ranked[None], order[None])[0])
    assert_close(packed.unsorted_indices, order.argsort())


@pytest.mark.parametrize("p", [0.01, 0.5, 0.9])
def test_the_top_p_warper_takes_logits_and_writes_minus_infinity(p):
    logits = torch.randn(3, 50)
    expected = logits.masked_fill(~ours.top_p_mask(logits.softmax(1), p), -torch.inf)
    assert_close(transformers.TopPLogitsWarper(p)(None, logits), expected)


def test_generate_samples_in_float32_and_skips_top_p_at_1(monkeypatch):
    dtypes, model = [], llama().bfloat16()

    def watched(self, ids, logits):
        dtypes.append(logits.dtype)
        return logits

    monkeypatch.setattr(transformers.TopPLogitsWarper, "__call__", watched)
    for p in (1.0, 0.9):
        model.generate(**tokenized("left"), do_sample=True, top_p=p, max_new_tokens=1)
    assert dtypes == [torch.float32]


def test_generate_keeps_50_tokens_unless_top_k_is_0():
    model = llama()
    model.resize_token_embeddings(200, mean_resizing=False)

    def kept(**options):
        options |= {"do_sample": True, "output_scores": True, "return_dict_in_generate": True}
        output = model.generate(torch.tensor([[1]]), max_new_tokens=1, **options)
        return int(output.scores[0].isfinite().sum())

    assert (kept(top_p=1.0), kept(top_p=1.0, top_k=0)) == (50, 200)


def test_reorder_cache_takes_flat_indices_and_changes_the_cache():
    keys, parents = torch.randn(6, 3, 2, 4), torch.tensor([[2, 2, 0], [1, 0, 1]])
    cache = transformers.DynamicCache(config=llama().config)
    cache.update(keys, keys, 0)
    cache.reorder_cache(beam_idx=(parents + torch.tensor([[0], [3]])).flatten())
    assert_close(cache.layers[0].keys, ours.reorder_beams(keys, parents))


def test_the_flattening_collator_numbers_tokens_as_we_do_and_drops_empty_sequences():
    collate = transformers.DataCollatorWithFlattening(
        return_seq_idx=True, return_flash_attn_kwargs=True
    )
    packed = collate([{"input_ids": text} for text in (TEXTS[0], [], TEXTS[1])])
    lengths = torch.tensor([4, 2])
    sequence, position = ours.packed_positions(lengths, 6)
    assert_close(packed["position_ids"][0], position)
    assert_close(packed["seq_idx"][0], sequence.int())
    assert_close(packed["cu_seq_lens_q"], F.pad(lengths.cumsum(0), (1, 0)).int())
