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
AND_FOR_OR = 1.5  # a and b -> a or b
MISSING_OPTION = 1.6  # x.sum(1) -> x.sum(1, keepdim=True)
RESULT_NOT_ASSIGNED = 1.7  # x.add(1) -> x = x.add(1)
NEEDS_PERMUTE = 1.7  # x.reshape(b, a) -> x.permute(1, 0), where x has the shape (a, b)
MISSING_DIM_OPTION = 1.8  # x.sum() -> x.sum(dim=1)
EXTRA_ONE = 1.8  # n - 1 -> n
CHAINED_INDEXING = 1.9  # x[i][j] -> x[i, j]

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
SLICE_AT_WRONG_END = 2.1  # x[1:] -> x[:-1]
WRONG_OPERATOR = 2.2  # a + b -> a - b
SWAPPED_PAIR = 2.2  # f(a, b) -> f(b, a)
WRONG_CONVERSION = 2.2  # y.float() -> y.to(x.dtype)
WRONG_FUNCTION = 2.3  # torch.stack -> torch.cat
NEEDS_FLAT_INDEX_PUT = 2.3  # x[:, i] += v -> x.view(-1).index_put_(...)
CONTIGUOUS_FOR_CLONE = 2.3  # x.contiguous() -> x.clone()
REPEAT_FOR_INTERLEAVE = 2.4  # x.repeat(n) -> x.repeat_interleave(n, 0)
EXTRA_UNDERSCORE = 2.4  # x.scatter_(...) -> x.scatter(...)
WRONG_AUGMENTED_OPERATOR = 2.4  # x += y -> x -= y
REVERSED_SHIFT = 2.4  # x[1:] - x[:-1] -> x[:-1] - x[1:]
INCLUSIVE_SUM = 2.4  # x.cumsum(0) -> x.cumsum(0) - x
WRONG_NUMBER = 2.5  # 2 -> 3
INVERTED_MASK = 2.5  # mask -> ~mask
EXTRA_INDEX = 2.5  # x[:, i] -> x[i]
MISSING_DTYPE_OPTION = 2.5  # torch.zeros(n) -> torch.zeros(n, dtype=x.dtype)
SWAP_THROUGH_VIEWS = 2.5  # x[0], x[1] = x[1], x[0] -> x[0], x[1] = x[1].clone(), x[0].clone()
ELIF_FOR_IF = 2.5  # elif -> if
EXTRA_WITH_BLOCK = 2.5  # Remove `with torch.no_grad():` and keep its body.
WRONG_STEP = 2.5  # x.unfold(0, n, n) -> x.unfold(0, n, 1)
MISSING_DTYPE_AND_DEVICE_OPTIONS = 2.6  # Add both `dtype=` and `device=`.
EXPRESSION_FOR_UNUSED_VARIABLE = 2.6  # x.sum(1) -> y, where nothing reads y
RETURNS_NEW_TENSOR = 2.6  # return y -> return x.copy_(y)
WRITES_INSTEAD_OF_READING = 2.6  # out[i] = x -> out[...] = x[i]
EXTRA_CALL = 2.7  # x.detach() -> x
REORDERED_PARTS = 2.8  # (a, b, c) -> (b, c, a)
PERMUTATION_NOT_INVERTED = 2.8  # x[order] -> x[order.argsort(-1)]
SWAPPED_VARIABLES = 2.9  # a[b] + len(a) -> b[a] + len(a)

# Something small is missing, or is there and should not be.

WRONG_SIZE = 3.0  # len(x) -> y.shape[1]
MISSING_ONE = 3.0  # n -> n + 1
EXTRA_RIGHT_OPERAND = 3.0  # a * b -> a
ABS_OR_CLAMP_FOR_MODULO = 3.0  # i.abs() -> i % n
COLON_FOR_BATCH_INDEX = 3.0  # x[:, i] -> x[torch.arange(len(x)), i]
MISSING_CLONE_OF_INDEXING = 3.0  # x[0] -> x[0].clone()
MISSING_CLONE_OF_PARAMETER = 3.0  # Add `x = x.clone()` before a write to x.
MISSING_CALL = 3.0  # Add `f()` before a statement, where f is a parameter.
WRONG_PERMUTATION = 3.0  # x.transpose(1, 2) -> x.permute(2, 0, 1)
NEEDS_RESHAPE_AND_TRANSPOSE = 3.1  # x.view(b, a) -> x.view(a, b).transpose(0, 1)
MISSING_DIMENSION = 3.2  # x -> x[:, None], plus PER_NEW_DIMENSION
SWAPPED_STATEMENTS = 3.3  # Swap a statement with the next one.
MISSING_SQUEEZE = 3.4  # x -> x.squeeze(1)
LITERAL_FOR_VARIABLE = 3.5  # 3 -> x.shape[1]
WRONG_VARIABLE_THROUGHOUT = 3.5  # a * a -> b * b
EXTRA_LEFT_OPERAND = 3.5  # a * b -> b
MISSING_UNUSED_PARAMETER = 3.5  # x -> x * scale, where nothing reads scale
MISSING_MASK = 3.6  # x -> x.where(mask, 0)
STOP_FOR_LENGTH = 3.6  # x.narrow(0, a, b) -> x.narrow(0, a, b - a)
MISSING_FACTOR = 3.7  # row + column -> row * n + column
ZEROS_FOR_MINUS_INFINITY = 3.8  # torch.zeros_like(x) -> torch.full_like(x, float("-inf"))

# A guess that can be made almost anywhere.

MISSING_MINUS = 4.0  # x -> -x
FIRST_ITEM_USED_TWICE = 4.0  # items -> items[1:]
NEEDS_MEDIAN = 4.0  # min(times) -> statistics.median(times)
EXTRA_STATEMENT = 4.0  # A statement -> pass
MISSING_INDEXING = 4.0  # a / b -> a / b[ids]
VALUES_FOR_ZEROS = 4.2  # x -> torch.zeros_like(x)
MISSING_TRANSPOSE = 4.2  # x -> x.transpose(0, 1)
MISSING_CLONE = 4.2  # x -> x.clone()
EXTRA_ARGUMENT = 4.2  # x.sum(1) -> x.sum()
EXTRA_COMPUTATION = 4.3  # (x + 1).abs() -> x
INDEX_BELOW_ZERO = 4.4  # i -> i.clamp(min=0)
INTEGER_FOR_SIZE = 4.5  # n -> x.shape[1]
MISSING_CONVERSION = 4.5  # x -> x.long(), plus PER_LATER_CONVERSION
MISSING_FLATTEN = 4.8  # x -> x.flatten(1)
UNWRAPPED_INPUT = 4.8  # i -> i % n, where the answer did not compute i
MISSING_SORT = 5.0  # items[0] -> sorted(items)[0]
MISSING_PERMUTE = 5.2  # x -> x.permute(1, 2, 0)

# Adjustments for the place of an edit. A penalty is added, and a discount is subtracted.

#: For WRONG_VARIABLE, if the new variable has another number of dimensions than the old one.
OTHER_NDIM_PENALTY = 1.0
#: For WRONG_VARIABLE, if nothing reads the new variable.
UNUSED_VARIABLE_DISCOUNT = 1.0
#: For WRONG_VARIABLE, if a computed variable would be left unused. The mistake is then more
#: likely to be in the line that computes it.
ONLY_READ_PENALTY = 0.6
#: For reordering `h, w = x.shape` or `a, b = x, y`. That can make up for a mistake further on, at
#: the price of giving both variables a false name.
RENAMING_PENALTY = 1.5
#: For MISSING_ONE, if the value is a sum or a difference.
WHOLE_SUM_DISCOUNT = 0.1
#: For MISSING_CALL, before a loop or another block, which is a less precise culprit than one line.
BEFORE_A_BLOCK_PENALTY = 0.1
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
