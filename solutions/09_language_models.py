# %% [markdown]
# # 09. The indexing of a language model
#
# A **language model** predicts the next token of a text. A **token** is a word or a part of a word.
# Most language models today are **transformers**. In a transformer, each token collects information
# from other tokens, in an operation called **attention**. Transformers use a lot of indexing. Wrong
# indexing often raises no error, and only makes the predictions a little worse. After this lesson
# you will be able to:
#
# @slide After this lecture, you can
# - work with padded batches, and compute the loss of a text;
# - split features into groups, undo a sort, and choose among the most likely tokens;
# - read the results that a model has stored for earlier tokens;
# - work with several texts that are joined into one row;
# - say which operations make it harder for PyTorch to compile your code.
#
# At the end, you train a tiny transformer with your own functions. The notes that begin with "In
# real code" show the same operations in Hugging Face's `transformers` library. You do not need to
# install that library.
#
# **You need to know** lessons 01 to 04. The training code at the end also uses `backward`, from
# [lesson 06](06_gradients_through_indexing.ipynb). You do not need to know how a transformer works.
# **Time:** about 4 hours, with 8 exercises. The lesson has four parts of about one hour each.
#
# In this lesson, a batch has `B` sequences. Each sequence has `T` **time steps**, with one token at
# each time step. Each token has `D` features. The **vocabulary** is the list of all `V` tokens that
# the model knows.
#
# <!-- rules -->

# %%
import torch
import torch.nn.functional as F

from checks import benchmark, check, hint, playground, practice, predict, raises, show
from checks.lessons.language import timings, widgets

# %% [markdown]
# ## Part 1. Padding and labels
#
# ### From ids to vectors
#
# A **tokenizer** converts text to token **ids**, from 0 to `V - 1`. The first layer of the model is
# the **embedding**: a table with one row of features for each id.
# [`F.embedding`](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.embedding.html)
# returns the row of each id.

# %%
# @slide An embedding reads one row for each token id
embedding = torch.tensor([[0.0, 1.0], [10.0, 11.0], [20.0, 21.0], [30.0, 31.0], [40.0, 41.0]])
show(
    "F.embedding(ids, embedding)",
    embedding=embedding,
    ids=torch.tensor([3, 0, 3]),
    axes={"embedding": "V D", "ids": "T", "result": "T D"},
)

# %% [markdown]
# This is the same as `embedding[ids]`. Now suppose that a short text was padded with -1.

# %%
predict(
    "F.embedding(torch.tensor([3, -1]), embedding)[1]",
    embedding=embedding,
    explanation="`F.embedding` does not allow negative ids. `embedding[ids]` would raise no "
    "error: it would treat the padding as the last token of the vocabulary.",
)

# %% [markdown]
# People often give the tokenizer a new token for padding, but forget to add a row for that token to
# the embedding. The id of the new token is `V`, which is out of bounds. The error message does not
# show the id or the size of the table. So compare `ids.min()` and `ids.max()` with the number of
# rows yourself.

# %%
with raises(IndexError):
    F.embedding(torch.tensor([3, 5]), embedding)

# %% [markdown]
# ### The attention mask
#
# In the input of the model, padding must use a valid id. Here we use 0. An **attention mask** says
# which tokens are real. Tokenizers return it under the name `attention_mask`. It holds integers: 1
# for a real token, and 0 for padding.

# %%
tokens = torch.tensor([[11, 12, 13, 14, 0], [21, 22, 0, 0, 0]])
attention = torch.tensor([[1, 1, 1, 1, 0], [1, 1, 0, 0, 0]])

# %% [markdown]
# The code below tries to select the real tokens of the second text.

# %%
# @slide What does an attention mask of 0s and 1s select?
# @wrong [21, 22] | A tensor of 0s and 1s works as a mask.
# @wrong [21, 22, 0, 0, 0] | Indexing multiplies by the mask.
# @wrong error | PyTorch rejects a mask of integers.
predict(
    "tokens[1][attention[1]]",
    tokens=tokens,
    attention=attention,
    explanation="An integer tensor is used as an index tensor, not as a mask. Each 1 selects the "
    "token at index 1, and each 0 selects the token at index 0.",
)

# %% [markdown]
# Indices 0 and 1 are both valid, so there is no error. `%%explain` runs a cell as usual, and
# reports mistakes like this one.

# %%
# %%explain
real_tokens = tokens[1][attention[1]]

# %% [markdown]
# For a boolean mask, `~` swaps True and False. The code below tries to find the padding in that
# way.

# %%
predict(
    "~attention[1]",
    attention=attention,
    explanation="For integers, `~` inverts every bit, so `~x` is `-1 - x`. Neither -2 nor -1 is "
    "0, so converting this result to bool would give True everywhere.",
)

# %% [markdown]
# @slide Convert the attention mask before you index
# > **You can multiply by a mask of 0s and 1s. But convert it with
# > [`.bool()`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.bool.html) before you
# > index with it or invert it.**

# %%
# @add
show("tokens[attention.bool()]", tokens=tokens, attention=attention)

# %% [markdown]
# ### Padding on the left
#
# For training, texts are usually padded on the right. For generating text, they are usually padded
# on the left. With padding on the left, all the texts end in the same column. So their new tokens
# can be added as one new column. Here are the same texts with padding on the left.

# %%
left_tokens = torch.tensor([[0, 11, 12, 13, 14], [0, 0, 0, 21, 22]])
left_mask = torch.tensor([[0, 1, 1, 1, 1], [0, 0, 0, 1, 1]])

# %% [markdown]
# In lesson 03, the index of the last token was `length - 1`. `mask.sum(1)` sums each row of the
# mask, so it gives the length of each text.

# %%
# @slide Which tokens do we get with padding on the left?
# @wrong [14, 22] | The last token is always at `length - 1`.
# @wrong [13, 21] | `sum(1)` is the index of the last token.
predict(
    "left_tokens[torch.arange(2), left_mask.sum(1) - 1]",
    left_tokens=left_tokens,
    left_mask=left_mask,
    explanation="The result is a token from the middle of the first text, and padding from the "
    "second text. `length - 1` is the index of the last token only if the text starts at index 0.",
)

# %% [markdown]
# Two other functions help here.
# [`cumsum`](https://docs.pytorch.org/docs/stable/generated/torch.cumsum.html) computes the
# **cumulative sum**: each element is the sum of all the elements up to and including that index.
# For a mask, that is the number of real tokens so far.
#
# If you subtract 1, you get the **position** of each token in its own text. Models call this tensor
# `position_ids`. For example, the token with id 21 has position 0, because it is the first token of
# its text. The padding gets -1, which you must replace before you use the positions as indices.

# %%
left_mask.cumsum(1) - 1

# %% [markdown]
# [`argmax`](https://docs.pytorch.org/docs/stable/generated/torch.argmax.html) returns the index of
# the largest element. If several elements are equally large, it returns the first of them. So for a
# mask of 0s and 1s, it finds the index where each text starts. `argmax` does not accept a boolean
# tensor.

# %%
left_mask.argmax(1)

# %% [markdown]
# ### Exercise: `last_real_token`
#
# @slide Try it: `last_real_token`
# `hidden` is `(B, T, D)`. `mask` is `(B, T)`, and holds the int64 values 1 for a real token and 0
# for padding. Each sequence has at least one real token, and its real tokens are next to each
# other. There may be padding on the left, on the right, on both sides, or nowhere. Return the
# features of the last real token of each sequence, with shape `(B, D)`.
#
# @add
# ```example last_real_token
# hidden = [[[1], [2], [3], [4]], [[5], [6], [7], [8]]]
# mask = [[0, 1, 1, 0], [0, 0, 1, 1]]
# ```


# %%
def last_real_token(hidden, mask):
    ### BEGIN SOLUTION
    batch = torch.arange(len(hidden), device=hidden.device)
    return hidden[batch, mask.cumsum(1).argmax(1)]
    ### END SOLUTION


# %%
check("last_real_token")

# %% [markdown] tags=["why"]
# **Why it works.** The cumulative sum reaches its maximum at the last real token, and keeps that
# value afterwards. `argmax` returns the first index with the maximum. There are other methods. You
# can multiply the mask by the time step numbers before `argmax`. You can compute
# `mask.argmax(1) + mask.sum(1) - 1`, which is the start plus the length minus 1. Or you can compute
# `T - 1 - mask.flip(1).argmax(1)`.

# %% [markdown]
# **In real code.** `LlamaForSequenceClassification` selects the same token. It does not use
# `attention_mask` for this. It takes the last token whose id is not `pad_token_id`. Some models use
# the same id for padding and for "end of text". For those models, the classifier also skips the
# real "end of text" token.

# %% [markdown]
# ### Shifted labels
#
# At each time step, the model gives a score to each of the `V` tokens. These scores are the
# **logits**, and they predict the *next* token. The **labels** are the right answers. Usually the
# labels are just a copy of the input ids. So the right answer for time step `t` is the label at
# `t + 1`. Using that label is called **shifting** the labels.
#
# Here is a perfect model for the text 2, 0, 3, 1. At each time step, its highest logit is for the
# token that comes next.

# %%
labels = torch.tensor([2, 0, 3, 1])
logits = torch.tensor([[9.0, 0, 0, 0], [0, 0, 0, 9], [0, 9, 0, 0], [0, 0, 9, 0]])

# %% [markdown]
# The code below counts the time steps at which the prediction equals the label.

# %%
# @slide This model is perfect. How many labels match?
# @wrong 4 | The logits at `t` predict the label at `t`.
# @wrong 3 | Only the last time step has no match.
predict(
    "(logits.argmax(1) == labels).sum()",
    logits=logits,
    labels=labels,
    explanation="No prediction equals its label, although the model is perfect. Each prediction "
    "is for the next token, but the code compares it with the current token.",
)

# %% [markdown]
# The prediction at time step `t` equals the label at time step `t + 1`.

# %%
# @slide The logits predict the next token
print("labels:     ", labels.tolist())
print("predictions:", logits.argmax(1).tolist())

# %% [markdown]
# If you forget the shift during training, there is no error. The loss even falls quickly, because
# the model only has to copy its input.
#
# @next
# > **Compare the logits at time step `t` with the label at `t + 1`. A text of `T` tokens gives only
# > `T - 1` such pairs. Each pair adds one term to the loss.**

# %% [markdown]
# ### The label -100
#
# The usual loss is the **cross-entropy**: the negative log probability that the model gives to the
# right token ([lesson 03](03_gather_4d.ipynb)). Padding should not count in the loss. Often the
# **prompt**, the text that the user wrote, should not count either. So the labels of these tokens
# are set to -100. `F.cross_entropy` ignores every label that equals its argument `ignore_index`,
# and the default is -100.
#
# For indexing, -100 has no special meaning. In the next example, there are 1,000 tokens, and the
# score of each token equals its id.

# %%
scores, marked = torch.arange(1000), torch.tensor([7, -100])

# %%
predict(
    "scores[marked]",
    scores=scores,
    marked=marked,
    explanation="The index -100 counts from the end, so it selects token 900. Every real "
    "vocabulary has more than 100 tokens, so you get no error.",
)

# %% tags=["slide-only"]
# @slide The label -100 marks padding. What does it select?
# @wrong [7] | Indexing skips -100, as the loss does.
# @wrong [7, 0] | An ignored label gives 0.
# @wrong error | -100 is out of bounds.
predict(
    "scores = torch.arange(1000)\nscores[labels]",
    labels=marked,
    explanation="Only the loss ignores -100. As an index, it counts from the end.",
)

# %% [markdown]
# `gather` does raise an error.

# %%
with raises(RuntimeError):
    scores.gather(0, marked)

# %% [markdown]
# You could clamp -100 to 0. The error then disappears, but the loss treats each padding label as
# the real id 0. Instead, use the same method as in `gather_or_fill` from lesson 03. First make a
# mask of the labels that are -100. Then replace those labels with any valid id, and gather.
# Finally, set the gathered value to 0 wherever the label was -100.

# %% [markdown]
# ### Exercise: `sequence_logprob`
#
# `logits` is `(B, T, V)`, and `labels` is `(B, T)`. Return the total log probability of each
# sequence, with shape `(B,)`.
#
# For each `t` from 0 to `T - 2`, apply `log_softmax` to `logits[b, t]`, and then take element
# `labels[b, t + 1]`. Sum these terms, but skip each term whose label is -100. A sequence with no
# terms gives 0. The logits may be anywhere from -1000 to 1000, and `log_softmax` handles that range
# safely.
#
# In this example, only `t = 0` counts. Both tokens have probability 0.5 there, and `log(0.5)` is
# -0.6931.
#
# ```example sequence_logprob
# logits = [[[0.0, 0.0], [1.0, 3.0], [5.0, 2.0]]]
# labels = [[0, 1, -100]]
# ```


# %%
def sequence_logprob(logits, labels):
    ### BEGIN SOLUTION
    targets = labels[:, 1:]
    ignored = targets == -100
    index = targets.masked_fill(ignored, 0)[..., None]
    chosen = logits[:, :-1].log_softmax(-1).gather(-1, index).squeeze(-1)
    return chosen.masked_fill(ignored, 0).sum(1)
    ### END SOLUTION


# %%
check("sequence_logprob")

# %% [markdown] tags=["why"]
# **Why it works.** The last time step has no next label, and the first label has no earlier time
# step. So the slices remove both. The mask is made after the shift, and before the -100 is
# replaced. `F.cross_entropy` with `reduction="none"` returns the negative of each term, if you move
# the vocabulary to dimension 1. It ignores -100 for you, but it does not shift the labels.

# %% [markdown]
# **Be careful with padding on the left.** The last padding token then comes just before the first
# real token. So the sum in `sequence_logprob` has one extra term: the log probability of the first
# real token. That term comes from the logits of a padding token. Without padding, there is no such
# term. Log probabilities are negative, so the extra term makes the total too low. To remove the
# term, also set the label of the first real token to -100.
#
# The next cell shows the shifted labels for the text 21, 22, with padding on the left. Only the
# label 22 should count.

# %%
left_labels = left_tokens.masked_fill(left_mask == 0, -100)
print("with the extra term:", left_labels[1, 1:].tolist())
is_first = left_mask.cumsum(1) == 1
print("without it:         ", left_labels.masked_fill(is_first, -100)[1, 1:].tolist())

# %% [markdown]
# **In real code.** `model(input_ids, labels=labels).loss` shifts the labels for you, so do not
# shift them yourself. To get the same loss, sum your result over the batch, divide by the number of
# terms, and change the sign. With padding on the left, also pass `attention_mask` and
# `position_ids`. `model.generate` computes `position_ids` from the mask, with `cumsum`.
#
# This is a good place for a break.

# %% [markdown]
# ## Part 2. Heads, sorting and sampling
#
# If you have restarted the notebook, select this cell and choose *Run ▸ Run All Above Selected
# Cell*.

# %% [markdown]
# ### Attention heads
#
# An attention layer splits the features of each token into equal groups, called **heads**, and
# processes each head separately. Afterwards, it joins the heads again.
#
# We look at the joining first. This tensor has 2 heads, 3 time steps and 2 features. Each value
# shows its own index: for example, 121 is head 1, time step 2, feature 1.

# %%
by_head = 100 * torch.arange(2)[:, None, None] + 10 * torch.arange(3)[:, None] + torch.arange(2)
by_head

# %% [markdown]
# The next layer needs the shape `(3, 4)`: one row for each time step, with the features of both
# heads. `view` can produce that shape. What is in the row for time step 0?

# %%
# @slide We join 2 heads of 3 time steps. What is row 0?
# @wrong [0, 1, 100, 101] | `view` keeps each time step together.
# @wrong error | `view` cannot turn `(2, 3, 2)` into `(3, 4)`.
predict(
    "by_head.view(3, 4)[0]",
    by_head=by_head,
    explanation="The row contains time steps 0 and 1 of head 0. So time step 0 now has features "
    "from time step 1. That is the token that it should predict, so the model could simply copy "
    "the answer.",
)

# %% [markdown]
# `view` and `reshape` keep the elements in row-major order. So they can merge only dimensions that
# are next to each other. To merge the heads with the features, first use `transpose` to put those
# two dimensions next to each other.

# %%
# @slide To join the heads, transpose first
show(
    "by_head.transpose(0, 1).reshape(3, 4)",
    by_head=by_head,
    axes={"by_head": "H T D", "result": "T H*D"},
)

# %% [markdown]
# @next
# > **`view` and `reshape` split or merge neighbouring dimensions. `transpose` changes the order of
# > the dimensions.**
#
# [`unflatten(dim, sizes)`](https://docs.pytorch.org/docs/stable/generated/torch.unflatten.html) is
# the opposite of `flatten`: it splits one dimension into several. In the playground, change
# `(3, 2)` to `(2, 3)`. Which of the two keeps 10, 11 and 12 in one row?

# %% tags=["nbval-ignore-output"]
playground("features.unflatten(0, (3, 2))", features=torch.arange(10, 16))

# %% [markdown]
# ### Exercise: `split_heads`
#
# Now split the features into heads, for a whole batch. `x` is `(B, T, heads * D)`, and `heads` is
# an int. Head 0 gets the first `D` features of each token, head 1 gets the next `D` features, and
# so on. Return a tensor of shape `(B, heads, T, D)`. The result must be a view.
#
# ```example split_heads
# x = [[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]]
# heads = 2
# ```


# %%
def split_heads(x, heads):
    ### BEGIN SOLUTION
    return x.unflatten(2, (heads, -1)).transpose(1, 2)
    ### END SOLUTION


# %%
check("split_heads")

# %% [markdown] tags=["why"]
# **Why it works.** Splitting the last dimension into `(heads, D)` keeps each group of `D` features
# together. The transpose only swaps two strides, so the result is a view. `x.view(B, T, heads, D)`
# makes the same split. The result is not contiguous. That is why code that joins heads uses
# `reshape`, which may copy.

# %% [markdown]
# **In real code.** `LlamaAttention` splits its heads in the same way, with `view` and then
# `transpose(1, 2)`. It calls `D` the `head_dim`.

# %% [markdown]
# ### Undoing a sort
#
# Models often sort: they sort texts by length, or tokens by probability.
# [`sort`](https://docs.pytorch.org/docs/stable/generated/torch.sort.html) returns the sorted
# values, and the original index of each value. We call these indices `order`. They are a
# **permutation**: they contain each index exactly once.

# %%
# @slide `sort` gives the sorted values and their `order`
sizes = torch.tensor([30, 10, 40, 20])
ranked, order = sizes.sort()
show("sizes[order]", sizes=sizes, order=order)

# %% [markdown]
# Later, you need to put the results back in their original order. Can you do that by indexing with
# `order` again?

# %%
# @slide Does indexing with `order` again undo the sort?
# @wrong [30, 10, 40, 20] | A permutation is its own inverse.
# @wrong [10, 20, 30, 40] | `order` sorts any tensor.
predict(
    "ranked[order]",
    ranked=ranked,
    order=order,
    explanation="That applies the same permutation a second time, so it does not undo the sort. "
    "With only two elements, this code happens to be right, because swapping twice restores the "
    "order. So a very small test does not find the bug.",
)

# %% [markdown]
# To sort, you *read* from the indices that `order` holds. To undo the sort, *assign* the values to
# those indices.

# %%
# @slide To undo a sort, assign to the indices
show("back[order] = ranked", back=torch.zeros_like(sizes), order=order, ranked=ranked)

# %% [markdown]
# @next
# > **If `y = x[order]`, then `back[order] = y` makes `back` equal to `x`. In the same way,
# > `scatter` undoes `gather`.**
#
# There is a second method.
# [`argsort`](https://docs.pytorch.org/docs/stable/generated/torch.argsort.html) returns only the
# indices of a sort. `order.argsort()` is the **inverse permutation**, so indexing with it also
# undoes the sort.

# %%
order.argsort(), ranked[order.argsort()]

# %% [markdown]
# ### Exercise: `restore_order`
#
# `values` is `(B, N, D)`, and `order` is `(B, N)`. Each row of `order` is a permutation of 0 to
# `N - 1`, and different rows may have different permutations. Return a tensor of shape `(B, N, D)`,
# where `result[b, order[b, n]]` equals `values[b, n]`.
#
# ```example restore_order
# values = [[[10], [20], [30]], [[40], [50], [60]]]
# order = [[1, 2, 0], [2, 0, 1]]
# ```


# %%
def restore_order(values, order):
    ### BEGIN SOLUTION
    return torch.empty_like(values).scatter(1, order[:, :, None].expand_as(values), values)
    ### END SOLUTION


# %%
check("restore_order")

# %% [markdown] tags=["why"]
# **Why it works.** A permutation has no duplicates, so every element of the result is assigned
# exactly once. That is why the target can come from
# [`empty_like`](https://docs.pytorch.org/docs/stable/generated/torch.empty_like.html), which does
# not initialize its values. `scatter` does not broadcast, so the index needs `expand_as`. You can
# also gather with `order.argsort(1)`, which costs an extra sort. Or you can assign with advanced
# indexing and a `(B, 1)` batch index.

# %% [markdown]
# **In real code.**
# [`pack_padded_sequence`](https://docs.pytorch.org/docs/stable/generated/torch.nn.utils.rnn.pack_padded_sequence.html)
# can sort a batch by length. It stores the permutation as `sorted_indices`, and the inverse
# permutation as `unsorted_indices`. There is only one permutation, for the whole batch.

# %% [markdown]
# ### Top-p sampling
#
# To generate text, the model chooses the next token at random, according to the probabilities. This
# is called **sampling**. (It is not related to the samples of a batch.) A token that does not fit
# the text has a very low probability. But there are thousands of such tokens, so the model quite
# often chooses one of them.
#
# **Top-p sampling**, also called **nucleus sampling**, removes the unlikely tokens. It sorts the
# tokens from the most likely to the least likely. It keeps tokens until their total probability is
# at least `p`, and then it samples only from those tokens. The code below tries to count the kept
# tokens for `p = 0.5`.

# %%
predict(
    "(probs.sort(descending=True).values.cumsum(0) <= 0.5).sum()",
    probs=torch.tensor([0.1, 0.6, 0.3]),
    explanation="The code keeps no tokens, because the most likely token alone has a probability "
    "above 0.5. One token makes the sum larger than `p` for the first time. We need that token, "
    "but this comparison removes it.",
)

# %% [markdown]
# The next widget keeps the right tokens. `running` is the cumulative sum of the sorted
# probabilities. Move `p` slowly. At which values of `p` does the widget keep one more token?
#
# The last operation must undo the sort. The menu also has two wrong versions of that operation, so
# try both. They keep the right *number* of tokens, so these bugs are hard to notice.

# %% tags=["nbval-ignore-output"]
# @slide Top-p sampling sorts, cuts, and undoes the sort
widgets.sort_cut_unsort()

# %% [markdown]
# ### Exercise: `top_p_mask`
#
# `probs` is `(B, V)`. Each row holds probabilities that sum to 1 and are all different. `p` is a
# float with `0 < p <= 1`. For each row:
#
# 1. Go through the tokens from the most likely to the least likely.
# 2. Keep tokens until the sum of their probabilities is at least `p`. A sum of exactly `p` is
#    enough.
#
# Return a boolean mask of shape `(B, V)` that is True for the kept tokens. The mask must be in the
# original order of the tokens, not in sorted order.
#
# In this example, 0.5 is less than `p`, and 0.5 + 0.3 is at least `p`. So two tokens are kept.
#
# ```example top_p_mask
# probs = [[0.15, 0.5, 0.05, 0.3]]
# p = 0.7
# ```


# %%
def top_p_mask(probs, p):
    ### BEGIN SOLUTION
    ranked, order = probs.sort(dim=1, descending=True)
    keep = ranked.cumsum(1) - ranked < p
    return torch.zeros_like(keep).scatter(1, order, keep)
    ### END SOLUTION


# %%
check("top_p_mask")

# %% [markdown] tags=["why"]
# **Why it works.** A token is needed if the more likely tokens sum to less than `p`. For the first
# token that sum is 0, so the first token is always kept. You could also shift the mask
# `ranked.cumsum(1) < p` one index to the right, and set its first element to True.
#
# A third method needs no `scatter`: find the smallest kept probability, and compare `probs` with
# it. Its index in `ranked` is the number of cumulative sums below `p`. With `p = 1`, rounding can
# make that index `V`, so clamp it to `V - 1`.

# %% [markdown]
# **Be careful with `p = 1` and with half precision.** With `p = 1`, every token should be kept. But
# the cumulative sum is rounded, so it can reach 1 too early, and the remaining tokens are then
# removed. The next cell has 40 tokens with the probabilities 1/2, 1/4, 1/8 and so on. It counts the
# tokens that are kept in each dtype. With a real vocabulary, thousands of tokens can be lost.

# %%
halving = 0.5 ** torch.arange(1, 41)
for dtype in (torch.float64, torch.float32, torch.bfloat16):
    rounded = halving.to(dtype)
    kept = rounded.cumsum(0) - rounded < 1
    print(f"{dtype}: {kept.sum()} of 40 tokens are kept")

# %% [markdown]
# **In real code.** `model.generate(do_sample=True, top_p=p)` avoids both problems. It converts the
# logits to float32 first, and it skips top-p completely when `p` is 1. The work is done by
# `TopPLogitsWarper`, which keeps the same tokens as your function. It takes logits instead of
# probabilities, and it sets the logits of the removed tokens to `-inf`. By default, `generate` also
# keeps at most 50 tokens. Pass `top_k=0` to turn that limit off.
#
# This is a good place for a break.

# %% [markdown]
# ## Part 3. Caches and packed sequences
#
# If you have restarted the notebook, select this cell and choose *Run ▸ Run All Above Selected
# Cell*.

# %% [markdown]
# ### Beam search
#
# Attention computes two vectors for each token, its *key* and its *value*. A model stores them in a
# **KV cache**, so that it does not have to compute them again for every new token. The cache has
# one row for each sequence.
#
# **Beam search** generates `K` candidate texts for each prompt, and each candidate is called a
# **beam**. The model simply sees a batch of `B * K` sequences. The first `K` sequences belong to
# prompt 0, the next `K` belong to prompt 1, and so on. So the search starts by making `K` copies of
# each prompt. The code below tries this with
# [`repeat`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.repeat.html), for 2 prompts
# and 3 beams. What are the three beams of prompt 0?

# %%
prompts = torch.tensor([10, 20])

# %%
predict(
    "prompts.repeat(3).view(2, 3)[0]",
    prompts=prompts,
    explanation="One beam of prompt 0 contains the other prompt. `repeat` repeats the whole "
    "tensor, so it gives `[10, 20, 10, 20, 10, 20]`.",
)

# %% [markdown]
# [`repeat_interleave`](https://docs.pytorch.org/docs/stable/generated/torch.repeat_interleave.html)
# repeats each element separately. That is the order that we need.

# %%
# @slide Beam search starts with copies of each prompt
show("prompts.repeat_interleave(3).view(2, 3)", prompts=prompts)

# %% [markdown]
# At each time step, each of the `K` beams can continue with any of the `V` tokens. So each prompt
# has `K * V` possible continuations. The best `K` of them become the new beams, and
# [`topk`](https://docs.pytorch.org/docs/stable/generated/torch.topk.html) finds their flat indices.
#
# Each new beam continues one old beam. If the flat index of the new beam is `index`, that old beam
# is `index // V`. That old beam is called the **parent**. An old beam can be the parent of several
# new beams, or of none. In the next cell, `offers` holds the scores of the continuations, and `V`
# is 2.

# %%
offers = torch.tensor([[[1, 0], [2, 3], [9, 8]], [[7, 0], [9, 1], [2, 8]]])  # (B, K, V)
parents = offers.flatten(1).topk(3).indices // 2
parents

# %% [markdown]
# Each new beam now needs the cache row of its parent. In the next example, the cache rows of prompt
# 0 hold 10, 11 and 12. The rows of prompt 1 hold 20, 21 and 22. What do the three beams of prompt 1
# get?

# %%
predict(
    "cache[parents.flatten()][3:]",
    cache=torch.tensor([10, 11, 12, 20, 21, 22]),
    parents=parents,
    explanation="All three rows belong to prompt 0. So the text for one prompt would continue "
    "from the cache of another prompt. A test with `B = 1` never finds this bug.",
)

# %% [markdown]
# > **In `parents`, the indices start at 0 for each prompt. In the cache, the row indices continue
# > across all the prompts.**

# %% [markdown]
# ### Exercise: `reorder_beams`
#
# `cache` is `(B * K, H, L, D)`. It has one row for each beam, with `H` heads and `L` tokens. The
# first `K` rows belong to prompt 0, the next `K` rows belong to prompt 1, and so on. `parents` is
# `(B, K)`, with values from 0 to `K - 1`.
#
# Return a tensor with the same shape as `cache`. For each prompt `b`, look only at the `K` rows of
# that prompt. New row `k` is a copy of old row `parents[b, k]`.
#
# ```example reorder_beams
# cache = [[[[10]]], [[[11]]], [[[20]]], [[[21]]]]
# parents = [[1, 1], [1, 0]]
# ```


# %%
def reorder_beams(cache, parents):
    ### BEGIN SOLUTION
    starts = torch.arange(len(parents), device=cache.device)[:, None] * parents.shape[1]
    return cache[(starts + parents).flatten()]
    ### END SOLUTION


# %%
check("reorder_beams")

# %% [markdown] tags=["why"]
# **Why it works.** Beam `k` of prompt `b` is in row `b * K + k`. This is a flat index, like
# `row * W + col`. Advanced indexing makes a copy, so no row is overwritten while it is still
# needed. You could also unflatten the cache to `(B, K, H, L, D)`, index it with a `(B, 1)` batch
# index and `parents`, and flatten it again.

# %% [markdown]
# **In real code.** The KV cache is called `past_key_values`, and
# `past_key_values.reorder_cache(beam_idx)` does this job. It changes the cache object instead of
# returning a new one. `beam_idx` has shape `(B * K,)`, and already holds flat indices.

# %% [markdown]
# ### A paged cache
#
# A server does not know how long each text will become. If it reserved the maximum length for every
# text, it would waste memory. So it keeps one shared **pool** of `P` **pages**. Each page has `S`
# **slots**, and each slot stores one token. When a sequence has filled its last page, it gets a new
# page. Row `b` of the **page table** lists the pages of sequence `b`, in order.
#
# In the next widget, make the sequences longer. Point at a token to see where it is stored. For
# token `t`, how can you compute its column in the page table, and its slot? Then let the two
# sequences share their first page. Texts that start with the same prompt can do this.

# %% tags=["nbval-ignore-output"]
# @slide A page table says where each token is stored
widgets.page_table()

# %% [markdown]
# The next example has one sequence, and pages with 3 slots. Each value in the pool shows its own
# page and slot: for example, 42 is page 4, slot 2. The code reads token 4 of the sequence, counting
# from 0.

# %%
predict(
    "pool[pages[4 // 3], 4 % 3]",
    pool=10 * torch.arange(5)[:, None] + torch.arange(3),
    pages=torch.tensor([4, 2, 0]),
    explanation="`4 // 3` is 1, so token 4 is in the page `pages[1]`, which is page 2 of the "
    "pool. `4 % 3` is 1, so the token is in slot 1.",
)

# %% [markdown]
# ### Exercise: `read_pages`
#
# `pool` is `(P, S, D)`. `table` is `(B, M)`, and holds `M` page numbers for each sequence. Several
# sequences may use the same page. `length` is an int from 1 to `M * S`. Return the first `length`
# tokens of each sequence, with shape `(B, length, D)`.
#
# ```example read_pages
# pool = [[[10], [11]], [[20], [21]], [[30], [31]]]
# table = [[2, 0], [1, 2]]
# length = 3
# ```


# %%
def read_pages(pool, table, length):
    ### BEGIN SOLUTION
    return pool[table].flatten(1, 2)[:, :length]
    ### END SOLUTION


# %%
check("read_pages")

# %% [markdown] tags=["why"]
# **Why it works.** `pool[table]` is `(B, M, S, D)`. The page and slot dimensions are next to each
# other, so merging them puts the tokens in order. The slice then removes the unused slots. With
# `steps = arange(length)`, `pool[table[:, steps // S], steps % S]` also works, and never reads the
# unused slots.

# %% [markdown]
# **In real code.** Pages are often called *blocks*, and the page table is called `block_table`. The
# whole method is known as *paged attention*.

# %% [markdown]
# ### What pages cost (optional)
#
# The next cell reads the caches of 8 sequences, for longer and longer sequences. It compares one
# contiguous cache with a cache of shuffled pages, each with 16 slots. Your `read_pages` is also
# measured, if it gives the same result on these inputs. The cell takes a few seconds.

# %% tags=["nbval-ignore-output", "timing"]
benchmark(*timings.PAGED_OR_CONTIGUOUS, yours=read_pages)

# %% [markdown]
# In the left chart, a lower line is faster, and the time axis is logarithmic. Reading the
# contiguous cache returns a view, so its time does not grow. Reading pages makes a copy, so compare
# those lines with the dashed line, which shows a simple copy. A server would have to make this copy
# for every new token. To avoid that, servers use special attention code that reads directly from
# the pages.

# %% [markdown]
# ### Packed sequences
#
# Training can avoid padding by concatenating all the texts into one long row. This is called
# **packing**. You then need the length of each text, to know where it ends. The cumulative sum of
# the lengths gives the stop index of each text: the index just after its last token.

# %%
lengths = torch.tensor([2, 0, 3, 1])
ends = lengths.cumsum(0)
ends

# %% [markdown]
# `repeat_interleave` can also take a different count for each element. Here `weights` holds one
# number for each text. The code repeats that number once for each token of the text. The empty text
# has no tokens, so its weight does not appear.

# %%
# @slide In a packed row, each token gets its text's weight
show("weights.repeat_interleave(lengths)", weights=torch.tensor([10, 20, 30, 40]), lengths=lengths)

# %% [markdown]
# The shape of this result depends on the *values* in `lengths`, so it is a **data-dependent
# shape**. If `lengths` is on a GPU, Python must wait until the GPU has computed those values. This
# waiting is called **synchronization** ([lesson 07](07_timing_on_cuda.ipynb)). If you already know
# the size of the result, pass it as `output_size=`. Then Python does not have to wait.
#
# To find the text that a token belongs to, you can also search `ends`.
# [`searchsorted`](https://docs.pytorch.org/docs/stable/generated/torch.searchsorted.html) returns
# the index at which a number would be inserted into a sorted tensor. Tokens 0 and 1 belong to text
# 0, and tokens 2 to 4 belong to text 2. What does the code return for tokens 1, 2 and 3?

# %%
predict(
    "torch.searchsorted(ends, torch.tensor([1, 2, 3]))",
    ends=ends,
    explanation="Token 2 was assigned to text 0, which is wrong. `searchsorted` returns the first "
    "`i` with `ends[i] >= 2`. We need the first `i` with `ends[i] > 2`.",
)

# %% [markdown]
# With `right=True`, `searchsorted` returns the first `i` with `ends[i] > token`. This also skips
# the empty text.

# %%
torch.searchsorted(ends, torch.tensor([1, 2, 3]), right=True)

# %% [markdown]
# ### Exercise: `packed_positions`
#
# `lengths` is `(N,)`, and holds the length of each packed sequence. Some or all of the lengths may
# be 0. The int `total` is the sum of the lengths. Return the tuple `(sequence, position)`. Both are
# int64 tensors of shape `(total,)`:
#
# - `sequence[i]` is the number of the sequence that contains token `i`. The first sequence is
#   number 0.
# - `position[i]` is the position of token `i` inside that sequence, starting from 0.
#
# Your function must not synchronize with a GPU. So do not use `item`, `tolist`, `nonzero`,
# `bincount`, indexing with a mask, or a tensor in an `if`. Do not use any other operation with a
# data-dependent shape. Do not copy a tensor from the CPU to the device. Assigning a Python number
# to one element or through an index tensor, as in `y[0] = 0` or `y[ids] = 1`, also copies from the
# CPU. [Lesson 07](07_timing_on_cuda.ipynb#Hidden-synchronizations) lists the alternatives.
#
# ```example packed_positions
# lengths = [2, 0, 3]
# total = 5
# ```


# %%
def packed_positions(lengths, total):
    ### BEGIN SOLUTION
    numbers = torch.arange(len(lengths), device=lengths.device)
    sequence = numbers.repeat_interleave(lengths, output_size=total)
    starts = lengths.cumsum(0) - lengths
    return sequence, torch.arange(total, device=lengths.device) - starts[sequence]
    ### END SOLUTION


# %%
check("packed_positions")

# %% [markdown] tags=["why"]
# **Why it works.** The position of a token is its index in the packed row, minus the index where
# its sequence starts. `searchsorted` with `right=True` finds the same sequence numbers. Another
# idea is to assign 1 at each start index, and take the cumulative sum. That fails for an empty
# sequence. An empty sequence starts at the same index as the next sequence. That index gets 1
# instead of 2, so the later sequence numbers are too small.

# %% [markdown]
# **In real code.** `DataCollatorWithFlattening` packs texts. It returns your `position` as
# `position_ids`, and it can return your `sequence` as `seq_idx`. Unlike your function, it first
# removes the empty texts. Then it gives a number to each remaining text.
#
# Attention code for packed texts, such as FlashAttention, takes the lengths as `cu_seqlens`
# ("cumulative sequence lengths"). This is an int32 tensor with a 0, followed by
# `lengths.cumsum(0)`. `DataCollatorWithFlattening` calls this tensor `cu_seq_lens_q`.
#
# This is a good place for a break.

# %% [markdown]
# ## Part 4. Images, `torch.compile` and a tiny transformer
#
# If you have restarted the notebook, select this cell and choose *Run ▸ Run All Above Selected
# Cell*. This part has no exercises.

# %% [markdown]
# ### Putting image features into a text
#
# Some models read both text and images. They put placeholder tokens into the text, and later
# replace the placeholders with features of the image. In this example, the placeholders are 0. Two
# functions can do such a replacement, and both take a mask and the new values.

# %%
text = torch.tensor([1, 0, 3, 0, 5])
gaps = text == 0
patches = torch.tensor([10, 20, 30, 40, 50])

# %% [markdown]
# `where` takes each new value from the *same index*.

# %%
show("torch.where(gaps, patches, text)", text=text, gaps=gaps, patches=patches)

# %% [markdown]
# [`masked_scatter`](https://docs.pytorch.org/docs/stable/generated/torch.Tensor.masked_scatter_.html)
# takes the same mask and the same values. Does it give the same result?

# %%
predict(
    "text.masked_scatter(gaps, patches)",
    text=text,
    gaps=gaps,
    patches=patches,
    explanation="The first placeholder gets the first value, and the second placeholder gets the "
    "second value. The other three values are ignored, with no error.",
)

# %% tags=["slide-only"]
# @slide `masked_scatter` puts image features into a text
show("text.masked_scatter(gaps, patches)", text=text, gaps=gaps, patches=patches)

# %% [markdown]
# @next
# > **`where` takes each value from the same index. `masked_scatter` takes the values in order, one
# > for each True.**
#
# In that example, `patches` has one value for each token of the text. A real image gives only one
# value for each placeholder. So `masked_scatter` is the right function for this task. But if there
# are more values than placeholders, it raises no error. In a batch, the extra values of one image
# would go into the placeholders of the next text.
#
# Assignment with a mask uses the values in the same order, and it raises an error if their number
# is wrong. (The exception is a single value, which is broadcast.) The next cell assigns three
# values to two placeholders.

# %%
with raises(RuntimeError):
    text[gaps] = patches[:3]

# %% [markdown]
# ### Graph breaks in `torch.compile` (optional)
#
# [`torch.compile`](https://docs.pytorch.org/docs/stable/generated/torch.compile.html) makes a
# function faster. It records the operations of the function as a *graph*, without looking at the
# values of the tensors. A *backend* then turns the graph into fast code. Some operations cannot be
# recorded without the values. `torch.compile` then ends the graph, lets Python run the operation,
# and starts a new graph. This is called a **graph break**. Operations in different graphs cannot be
# optimized together.
#
# The default backend needs a compiler. The next cell defines a simple backend that needs none: it
# only counts the graphs, and runs them unchanged.
# [`torch.compiler.reset`](https://docs.pytorch.org/docs/stable/generated/torch.compiler.reset.html)
# clears the earlier graphs.


# %%
def count_graphs(step):
    graphs = []

    def backend(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    torch.compile(lambda x: step(x + 1) * 2, backend=backend)(torch.arange(4))
    return len(graphs)


# %% [markdown]
# `count_graphs` compiles three steps: an addition, then the operation that you give it, then a
# multiplication. A count of 1 means that there was no graph break. Three of the operations below
# cause a graph break, so try to find them before you run the cell. For each operation, ask two
# questions. Does the shape of the result depend on the values? Do the values decide which code runs
# next? ([`any`](https://docs.pytorch.org/docs/stable/generated/torch.any.html) is True if any
# element is nonzero.)

# %%
steps = {
    "x[order]": lambda x: x[order],
    "x[x > 2]": lambda x: x[x > 2],
    "where": lambda x: torch.where(x > 2, x, 0),
    "masked_scatter": lambda x: x.masked_scatter(x > 2, patches),
    "sort, cumsum": lambda x: x.sort().values.cumsum(0),
    "searchsorted": lambda x: torch.searchsorted(ends, x),
    "repeat_interleave": lambda x: x.repeat_interleave(lengths),
    "... with output_size": lambda x: x.repeat_interleave(lengths, output_size=6),
    "if x.any()": lambda x: x if x.any() else -x,
}
for name, step in steps.items():
    print(f"{name:22}graphs: {count_graphs(step)}")

# %% tags=["slide-only"]
# @slide `torch.compile` breaks its graph if it needs values
print(count_graphs(lambda x: x[order]))
print(count_graphs(lambda x: x[x > 2]))
print(count_graphs(lambda x: x if x.any() else -x))

# %% [markdown]
# @next
# > **Indexing with an index tensor causes no graph break. A data-dependent shape causes a graph
# > break. An `if` on a tensor also causes one.**
#
# The three operations that cause a graph break also synchronize with a GPU. The same fixes solve
# both problems. Use `where` to keep the shape fixed, or pass `output_size=`.
#
# The details differ between versions of PyTorch. The option `fullgraph=True` asks for a single
# graph. With that option, version 2.13 keeps `x[x > 2]` and `repeat_interleave` in the graph, by
# treating their sizes as unknown. It raises an error for the `if`.

# %% [markdown]
# ### A tiny transformer
#
# Five of your functions are enough to train a language model and to generate text with it. The
# cells below train the model and generate text. They do nothing until those five functions pass
# their checks.

# %%
ready = widgets.solved(
    last_real_token=last_real_token,
    sequence_logprob=sequence_logprob,
    split_heads=split_heads,
    top_p_mask=top_p_mask,
    packed_positions=packed_positions,
)

# %% [markdown]
# The training data has only 48 sentences. Each sentence is about an animal, and its last word is
# the sound of that animal. So the model must look back at an earlier token.

# %%
corpus = widgets.sentences()
words = sorted({word for sentence in corpus for word in sentence.split()})
corpus[::11]

# %% [markdown]
# `packed_positions` can also build a padded batch. Its `sequence` is the row of each word, and its
# `position` is the column.


# %%
def encode(texts, width):
    packed = torch.tensor([words.index(word) for each in texts for word in each.split()])
    places = packed_positions(torch.tensor([len(each.split()) for each in texts]), len(packed))
    ids, mask = torch.zeros(2, len(texts), width, dtype=torch.int64)
    ids[places], mask[places] = packed, 1
    return ids, mask


# %% [markdown]
# Like every PyTorch model, ours is a subclass of
# [`Module`](https://docs.pytorch.org/docs/stable/generated/torch.nn.Module.html). You do not need
# to understand every line. It works as follows:
#
# 1. [`Embedding`](https://docs.pytorch.org/docs/stable/generated/torch.nn.Embedding.html) layers
#    give each token its features.
# 2. A [`Linear`](https://docs.pytorch.org/docs/stable/generated/torch.nn.Linear.html) layer
#    multiplies the features by a matrix of weights.
# 3. [`chunk`](https://docs.pytorch.org/docs/stable/generated/torch.chunk.html) splits the result
#    into three vectors for each token: a *query*, a key and a value.
# 4. Your `split_heads` splits each vector into 4 heads.
# 5. [Attention](https://docs.pytorch.org/docs/stable/generated/torch.nn.functional.scaled_dot_product_attention.html)
#    compares each query with the keys, to decide which values to collect.
# 6. A second `Linear` layer computes the logits.
#
# `is_causal=True` applies a **causal mask**: each token can see only itself and earlier tokens. So
# padding on the right does not affect the real tokens.


# %%
class TinyModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = torch.nn.Embedding(len(words), 32), torch.nn.Embedding(16, 32)
        self.qkv, self.output = torch.nn.Linear(32, 3 * 32), torch.nn.Linear(32, len(words))

    def forward(self, ids):
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        q, k, v = (split_heads(part, 4) for part in self.qkv(x).chunk(3, dim=2))
        seen = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.output(x + seen.transpose(1, 2).flatten(2))


# %% [markdown]
# The loss is the negative of `sequence_logprob`, and the labels of the padding are -100. An
# optimizer, here [`Adam`](https://docs.pytorch.org/docs/stable/generated/torch.optim.Adam.html),
# uses the gradients to improve the weights. At best, the model gives each of the 48 sentences the
# probability 1/48. So the lowest possible loss is `-log(1/48)`, which is 3.87.

# %% tags=["nbval-ignore-output"]
if ready:
    torch.manual_seed(0)
    model = TinyModel()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    batch_ids, batch_mask = encode(corpus, 8)
    batch_labels = batch_ids.masked_fill(batch_mask == 0, -100)
    for update in range(41):
        loss = -sequence_logprob(model(batch_ids), batch_labels).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if update % 10 == 0:
            print(f"update {update:2}: loss {loss:.2f}")

# %% [markdown]
# The next function generates text. `last_real_token` selects the newest logits of each sequence,
# and `top_p_mask` removes the unlikely tokens.
# [`multinomial`](https://docs.pytorch.org/docs/stable/generated/torch.multinomial.html) samples a
# token, and `scatter` appends that token to its sequence. (`keepdim=True` keeps the summed
# dimension, with size 1.)


# %%
@torch.no_grad()
def complete(texts, p):
    ids, mask = encode(texts, 16)
    for _ in range(7):
        probs = last_real_token(model(ids), mask).softmax(1)
        drawn = torch.multinomial(probs * top_p_mask(probs, p), 1)
        end = mask.sum(1, keepdim=True)
        ids, mask = ids.scatter(1, end, drawn), mask.scatter(1, end, 1)
    return [" ".join(words[n] for n in row).partition(".")[0] + "." for row in ids.tolist()]


# %% tags=["nbval-ignore-output"]
if ready:
    print(*complete(["the", "the old", "the owl in", "the small cow by the gate"], 0.9), sep="\n")

# %% [markdown]
# What is the effect of `p`? The next cell generates 500 sentences for each of four values. If `p`
# is too high, unlikely tokens are sometimes chosen, and some sentences are wrong. If `p` is too
# low, the model repeats the same few sentences.

# %% tags=["nbval-ignore-output"]
if ready:
    for p in (0.999, 0.9, 0.5, 0.1):
        right = [each for each in complete(["the"] * 500, p) if each in corpus]
        print(f"p = {p}: {len(right)} of 500 are right, with {len(set(right))} different sentences")

# %% tags=["slide-only"]
# @slide A tiny model with your functions completes texts
complete(["the old", "the owl in", "the small cow"], p=0.9)

# %% [markdown]
# ## Practice
#
# These questions are about masks. For each one, first check whether the tensor is really boolean,
# or holds integers. Then check whether the code selects elements or replaces them. The questions
# get harder as you improve. Your results are saved, so do a few questions now and a few more next
# week.

# %% tags=["nbval-ignore-output"]
practice("masks")

# %% [markdown]
# ## Summary
#
# @slide Summary: padding and labels
# - `F.embedding` raises an error for an id outside the range from 0 to `V - 1`. Ordinary indexing
#   counts -1 and -100 from the end.
# - An `attention_mask` holds integers, so convert it to bool before you index with it.
#   `mask.sum(1) - 1` is the index of the last token only if the padding is on the right.
# - The logits at time step `t` predict the label at `t + 1`. Replace each -100 with a valid id
#   before you gather. Afterwards, set the gathered value to 0 wherever the label was -100.
# @slide Summary: heads, sorts and caches
# - `view` splits or merges neighbouring dimensions. `transpose` and `permute` change their order.
# - To undo a sort, assign to the indices in `order`, or index with `order.argsort()`.
# - Beams, pages and packed texts all use flat indices: the start of a group, plus an index inside
#   the group.
# - `where` takes each value from the same index. `masked_scatter` takes the values in order.
# - A data-dependent shape, or an `if` on a tensor, causes a graph break and a GPU synchronization.
#
# Most of the mistakes in this lesson pass a simple test. [Lesson 10](10_bug_hunt.ipynb) shows how
# to find an input that reveals such a mistake.
