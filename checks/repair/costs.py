"""The cost of each edit, which decides the order in which edits are tried.

A cost says how unlikely an edit is as an explanation of a wrong answer. It is a rank with no
unit, and it has nothing to do with running time.

    1 to 2      A specific, well-known mistake, which the code itself points to.
    2 to 3      One piece of the code is confused with a similar one.
    3 to 4      Something small is missing, or is there and should not be.
    4 and over  A guess that can be made almost anywhere, so it may pass by accident.

`judging/repair_search.py` uses the costs in three ways:

- It tries the cheapest edit first, and reports the first one that passes. Several edits can fix
  the same answer, and the cheapest should be the one that a teacher would point to. The search
  also has a budget, so it may never reach the costly edits.
- It reports a pair of edits, or an edit that fixes only one of several mistakes, only if each edit
  is within a limit on cost. Two unlikely edits can pass together by accident.
- It prefers the cheaper of two edits that help about equally.

Edits of equal cost are tried in the order that they were generated. The adjustments at the end of
this file are applied to a cost before the search uses it. In the examples, `a -> b` is an edit that
turns the learner's `a` into `b`.
"""

# A specific, well-known mistake.

WRONG_DIM = 1.0  # x.sum(0) -> x.sum(1)
SIZE_OF_WRONG_DIM = 1.0  # x.shape[0] -> x.shape[1]
LITERAL_FOR_UNUSED_VARIABLE = 1.0  # 3 -> n, where nothing reads n
ONE_TRUTH_VALUE = 1.0  # a and b -> a & b
COMPARISON_PRECEDENCE = 1.0  # a < b & c < d -> (a < b) & (c < d)
LOG_OF_SOFTMAX = 1.0  # x.softmax(1).log() -> x.log_softmax(1)
MISSING_RETURN_KEYWORD = 1.0  # x[0] -> return x[0]
MISSING_RETURN_STATEMENT = 1.1  # Add `return out` at the end.
ASSIGNS_INSTEAD_OF_ADDING = 1.1  # x[i] = v -> x[i] += v
NEEDS_INDEX_ADD = 1.2  # x[i] += v -> x.index_add_(0, i, v)
NEEDS_INDEX_PUT = 1.3  # x[i, j] += v -> x.index_put_((i, j), v, accumulate=True)
NEEDS_WRAPPED_INDEX_ADD = 1.4  # x[i] += v -> x.index_add_(0, i % x.shape[0], v)
REBINDS_PARAMETER = 1.4  # x = y -> x.copy_(y)
WRONG_DTYPE_OR_DEVICE_OPTION = 1.4  # dtype=torch.float32 -> dtype=x.dtype
WRONG_OPTION_VALUE = 1.5  # True -> False, or "sum" -> "mean"
MISSING_UNDERSCORE = 1.5  # x.scatter(...) -> x.scatter_(...)
FILLS_A_COPY = 1.5  # x[i].zero_() -> x[i] = 0
MISPLACED_COLON = 1.5  # x[:n] -> x[::n]
LENGTH_FOR_STOP = 1.5  # x[a:n] -> x[a : a + n]
LIST_FOR_INDEX = 1.5  # x[[i]] -> x[i]
INTEGER_FOR_UNUSED_SIZE = 1.5  # len(x) -> n, where nothing reads n
MISSING_OPTION = 1.6  # x.sum(1) -> x.sum(1, keepdim=True)
RESULT_NOT_ASSIGNED = 1.7  # x.add(1) -> x = x.add(1)
MISSING_DIM_OPTION = 1.8  # x.sum() -> x.sum(dim=1)
EXTRA_ONE = 1.8  # n - 1 -> n

# One piece of the code is confused with a similar one.

WRONG_VARIABLE = 2.0  # a -> b
WRONG_OPTION_NAME = 2.0  # min=0 -> max=0
MISSING_DEVICE_OPTION = 2.0  # torch.zeros(n) -> torch.zeros(n, device=x.device)
PAIR_FOR_TENSOR = 2.0  # x.max(1) -> x.max(1).values
EXTRA_SLICE_BOUND = 2.0  # x[a:b] -> x[a:]
SLICE_FOR_INDEX = 2.0  # x[a:] -> x[a]
MINUS_ZERO = 2.0  # x[:-n] -> x[: x.shape[0] - n]
MISPLACED_INDEX = 2.0  # x[i] -> x[:, i]
INDEX_NOT_EXPANDED = 2.0  # x.gather(1, i) -> x.gather(1, i.expand_as(x))
FIXED_STRIDE = 2.0  # In `as_strided`, 1 -> x.stride(0)
EXTRA_UNARY_OPERATOR = 2.0  # ~mask -> mask
ADDS_INSTEAD_OF_CLAMPING = 2.0  # n + 1e-8 -> n.clamp(min=1)
UNCLAMPED_DIVISOR = 2.0  # x / n -> x / n.clamp(min=1)
ROUNDS_TWICE = 2.0  # a // 2 - b // 2 -> (a - b) // 2
IN_PLACE_OPERATOR = 2.0  # x += y -> x = x + y
WRONG_OPERATOR = 2.2  # a + b -> a - b
SWAPPED_PAIR = 2.2  # f(a, b) -> f(b, a)
WRONG_CONVERSION = 2.2  # y.float() -> y.to(x.dtype)
WRONG_FUNCTION = 2.3  # torch.stack -> torch.cat
NEEDS_FLAT_INDEX_PUT = 2.3  # x[:, i] += v -> x.view(-1).index_put_(...)
REPEAT_FOR_INTERLEAVE = 2.4  # x.repeat(n) -> x.repeat_interleave(n, 0)
EXTRA_UNDERSCORE = 2.4  # x.scatter_(...) -> x.scatter(...)
EXTRA_KEYWORD_ARGUMENT = 2.4  # x.sum(1, keepdim=True) -> x.sum(1)
WRONG_AUGMENTED_OPERATOR = 2.4  # x += y -> x -= y
WRONG_NUMBER = 2.5  # 2 -> 3
INVERTED_MASK = 2.5  # mask -> ~mask
EXTRA_INDEX = 2.5  # x[:, i] -> x[i]
CHAINED_INDEXING = 2.5  # x[i][j] -> x[i, j]
MISSING_DTYPE_OPTION = 2.5  # torch.zeros(n) -> torch.zeros(n, dtype=x.dtype)
SWAP_THROUGH_VIEWS = 2.5  # x[0], x[1] = x[1], x[0] -> x[0], x[1] = x[1].clone(), x[0].clone()
ELIF_FOR_IF = 2.5  # elif -> if
EXTRA_WITH_BLOCK = 2.5  # Remove `with torch.no_grad():` and keep its body.
MISSING_DTYPE_AND_DEVICE_OPTIONS = 2.6  # Add both `dtype=` and `device=`.
EXPRESSION_FOR_UNUSED_VARIABLE = 2.6  # x.sum(1) -> y, where nothing reads y
RETURNS_NEW_TENSOR = 2.6  # return y -> return x.copy_(y)
EXTRA_CALL = 2.7  # x.detach() -> x
REORDERED_PARTS = 2.8  # (a, b, c) -> (b, c, a)
SWAPPED_VARIABLE_VALUES = 2.9  # a[b] + len(a) -> b[a] + len(a)

# Something small is missing, or is there and should not be.

SWAPPED_VARIABLES = 3.0  # a[b] + len(a) -> b[a] + len(b)
WRONG_SIZE = 3.0  # len(x) -> y.shape[1]
MISSING_ONE = 3.0  # n -> n + 1
EXTRA_RIGHT_OPERAND = 3.0  # a * b -> a
WRONG_GROUPING = 3.0  # a + b * c -> (a + b) * c
MASKS_BY_PRODUCT = 3.0  # x * mask -> x.where(mask, 0)
ABS_OR_CLAMP_FOR_MODULO = 3.0  # i.abs() -> i % n
MISSING_NONE_INDEX = 3.0  # x[i] -> x[i, None]
COLON_FOR_BATCH_INDEX = 3.0  # x[:, i] -> x[torch.arange(len(x)), i]
MISSING_STEPPED_SLICE = 3.0  # x[::2] -> x[::2, ::2]
NEEDS_PERMUTE = 3.0  # x.reshape(b, a) -> x.permute(1, 0)
MISSING_CLONE_OF_INDEXING = 3.0  # x[0] -> x[0].clone()
MISSING_CLONE_OF_PARAMETER = 3.0  # Add `x = x.clone()` before a write to x.
MISSING_CALL = 3.0  # Add `f()` before a statement, where f is a parameter.
MISSING_DIMENSION = 3.2  # x -> x[:, None], plus PER_NEW_DIMENSION
SWAPPED_STATEMENTS = 3.3  # Swap a statement with the next one.
LITERAL_FOR_DIM_VARIABLE = 3.4  # x.sum(0) -> x.sum(dim)
MISSING_SQUEEZE = 3.4  # x -> x.squeeze(1)
LITERAL_FOR_VARIABLE = 3.5  # 3 -> x.shape[1]
WRONG_VARIABLE_THROUGHOUT = 3.5  # a * a -> b * b
EXTRA_LEFT_OPERAND = 3.5  # a * b -> b
MISSING_UNUSED_PARAMETER = 3.5  # x -> x * scale, where nothing reads scale
MISSING_BATCH_INDEX = 3.5  # x[i] -> x[torch.arange(len(x)), i]
INTEGER_FOR_LITERAL = 3.6  # n -> 1
MISSING_MASK = 3.6  # x -> x.where(mask, 0)
ZEROS_FOR_MINUS_INFINITY = 3.8  # torch.zeros_like(x) -> torch.full_like(x, float("-inf"))

# A guess that can be made almost anywhere.

ZERO_FOR_MINUS_INFINITY = 4.0  # 0 -> float("-inf")
MISSING_MINUS = 4.0  # x -> -x
FIRST_ITEM_USED_TWICE = 4.0  # items -> items[1:]
INTEGER_BELOW_ZERO = 4.0  # n -> max(n, 0)
NEEDS_MEDIAN = 4.0  # min(times) -> statistics.median(times)
INDEX_FOR_SLICE = 4.0  # x[n] -> x[n : n + 1]
EXTRA_INDEXING = 4.0  # x[i] -> x
EXTRA_STATEMENT = 4.0  # A statement -> pass
VALUES_FOR_ZEROS = 4.2  # x -> torch.zeros_like(x)
MISSING_TRANSPOSE = 4.2  # x -> x.transpose(0, 1)
MISSING_CLONE = 4.2  # x -> x.clone()
EXTRA_COMPUTATION = 4.3  # (x + 1).abs() -> x
INTEGER_FOR_SIZE = 4.5  # n -> x.shape[1]
EXTRA_POSITIONAL_ARGUMENT = 4.5  # x.sum(1) -> x.sum()
MISSING_CONVERSION = 4.5  # x -> x.long(), plus PER_LATER_CONVERSION
MISSING_INDEXING = 4.6  # x -> x[i]
MISSING_FLATTEN = 4.8  # x -> x.flatten(1)
UNWRAPPED_VARIABLE = 4.8  # i -> i % n
INDEX_BELOW_ZERO = 5.0  # i -> i.clamp(min=0)
MISSING_SORT = 5.0  # items[0] -> sorted(items)[0]
MISSING_MOVE_TO_DEVICE = 5.0  # y -> y.to(x.device)
MISSING_PERMUTE = 5.2  # x -> x.permute(1, 2, 0)
MISSING_RESHAPE = 6.0  # y -> y.reshape(x.shape)
UNWRAPPED_EXPRESSION = 6.0  # i + 1 -> (i + 1) % n
UNCLAMPED_TENSOR = 6.0  # x -> x.clamp(min=1), where x is not itself a divisor
MISSING_FLIP = 6.5  # x -> x.flip(0)
MISSING_TERM = 6.5  # i -> i + n
INTEGER_PAST_THE_END = 6.5  # n -> min(n, x.shape[0])

# Adjustments for the place of an edit. A penalty is added, and a discount is subtracted.

#: For WRONG_VARIABLE, if the new variable has another number of dimensions than the old one.
OTHER_NDIM_PENALTY = 1.0
#: For WRONG_VARIABLE, if nothing reads the new variable.
UNUSED_VARIABLE_DISCOUNT = 1.0
#: For WRONG_OPERATOR, between `<` and `<=` or between `>` and `>=`.
STRICTNESS_DISCOUNT = 1.0
#: For MISSING_DIMENSION, once for each `None` that the edit adds.
PER_NEW_DIMENSION = 0.2
#: For MISSING_CONVERSION, once for each dtype that is tried before this one.
PER_LATER_CONVERSION = 0.25
#: For a change to the shape, or to the dtype, of the returned value. Such a change can
#: hide many different mistakes in the earlier lines, so it is a poor explanation.
RETURNED_SHAPE_PENALTY = 0.6
RETURNED_DTYPE_PENALTY = 0.3
#: For a change to the shape of a plain variable, and not of a longer expression.
VARIABLE_SHAPE_DISCOUNT = 0.2
#: For making the same edit in several places at once.
REPEATED_EDIT_PENALTY = 0.8

# Adjustments for the way in which the answer failed.

#: For an edit whose mistake is a likely cause of the rule that was broken.
LIKELY_CAUSE_DISCOUNT = 3.0
#: Takes the place of LIKELY_CAUSE_DISCOUNT when the result has the wrong shape.
LIKELY_SHAPE_CAUSE_DISCOUNT = 0.4
#: For an edit on the last line that ran before the answer raised an error.
ERROR_LINE_DISCOUNT = 0.3
