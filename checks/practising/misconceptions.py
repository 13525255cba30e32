"""Common misconceptions about indexing, and how to explain the wrong answer that each gives."""

from collections.abc import Sequence

#: For each misconception, what the wrong answer assumes and what is true. `$` stands for the code
#: of one step. Both parts must be true for every step that lists the misconception.
#: Users see the names in `Misreading.beliefs`, so a name must not change.
MISCONCEPTIONS = {
    # Indices and slices
    "other_dim": (
        "$ works along a different dimension",
        "Count the dimensions from the left of the shape, starting at 0.",
    ),
    "from_one": (
        "indices start at 1 in $",
        "Indices start at 0.",
    ),
    "minus_zero": (
        "-1 means the element before the last one in $",
        "-1 means the last element, and -2 means the element before it.",
    ),
    "integer_keeps_dim": (
        "the integer in $ keeps its dimension",
        "An integer index removes its dimension.",
    ),
    "slice_drops_dim": (
        "$ removes a dimension because its size becomes 1",
        "A slice always keeps its dimension, and so does `narrow`.",
    ),
    "stop_included": (
        "a slice in $ includes its stop index",
        "A slice ends just before its stop index.",
    ),
    "stop_as_length": (
        "the number after each `:` in $ is a length",
        "That number is the index at which the slice stops.",
    ),
    "length_as_stop": (
        "the last number in $ is a stop index",
        "That number is a length.",
    ),
    "step_as_stop": (
        "the number after `::` in $ is a stop index",
        "That number is the step. A slice is `start:stop:step`.",
    ),
    "step_skips_first": (
        "the slice in $ skips its first element",
        "A slice always begins with the element at `start`. If there is no `start`, it begins at "
        "0.",
    ),
    "other_side_of_colon": (
        "the slice in $ selects the elements that it really drops",
        "`-n:` keeps only the last `n` elements, and `:-n` drops them.",
    ),
    "slice_must_fit": (
        "$ raises an error because the slice goes past the end",
        "A slice just stops at the end.",
    ),
    "slice_pads": (
        "$ adds zeros where the slice goes past the end",
        "A slice just stops at the end.",
    ),
    "slice_wraps": (
        "the slice in $ continues from the start when it goes past the end",
        "A slice just stops at the end.",
    ),
    "negative_step": (
        "$ reverses the order, as it does for a list or a NumPy array",
        "In PyTorch, a negative step raises an error. Use `flip`.",
    ),
    "index_wraps": (
        "each index in $ is taken modulo the size",
        "Valid indices go from `-size` to `size - 1`. Any other index raises an error.",
    ),
    "index_clamps": (
        "each index in $ is clamped to the range from 0 to `size - 1`",
        "An integer or an index tensor is never clamped. A negative index counts from the end, "
        "and an out-of-bounds index raises an error.",
    ),
    "no_negative_index": (
        "the negative index in $ raises an error",
        "An index tensor may hold negative indices, down to `-size`. They count from the end.",
    ),
    "list_as_tuple": (
        "the list in $ means one row and one column",
        "A list selects several indices along one dimension.",
    ),
    # Shapes and strides
    "new_dim_elsewhere": (
        "the new dimension of $ is inserted somewhere else",
        "With `dim=d`, it becomes dimension `d` of the result. The default for `stack` is 0. With "
        "`None`, it goes where you write `None`.",
    ),
    "no_new_dim": (
        "$ adds no dimension",
        "It adds a dimension of size 1.",
    ),
    "transpose_as_view": (
        "$ changes the shape and keeps the row-major order",
        "A transpose turns rows into columns.",
    ),
    "view_as_transpose": (
        "$ transposes the matrix",
        "`view` keeps the elements in row-major order, and changes only the shape.",
    ),
    "column_order": (
        "$ goes through the elements column by column",
        "PyTorch uses row-major order: it goes row by row.",
    ),
    "storage_order": (
        "$ ignores the last transpose",
        "`reshape` goes row by row through the transposed tensor.",
    ),
    "sizes_swapped": (
        "the number of columns comes first in $",
        "The number of rows comes first.",
    ),
    "permute_backwards": (
        "the first number in $ says where dimension 0 goes, and so on",
        "The first number says which old dimension comes first, and so on.",
    ),
    "flatten_up_to": (
        "$ merges dimensions 0 and 1",
        "It merges dimension 1 with all the later dimensions.",
    ),
    "flatten_all": (
        "$ merges all the dimensions",
        "It keeps dimension 0.",
    ),
    "expand_as_repeat": (
        "$ joins copies into one long 1-D tensor",
        "`expand` repeats along a new dimension, or along a dimension of size 1.",
    ),
    "size_for_step": (
        "the step comes before the size in $",
        "The arguments are `dimension, size, step`.",
    ),
    "windows_apart": (
        "each window of $ starts where the previous one ends",
        "The windows start `step` elements apart.",
    ),
    "windows_as_columns": (
        "each window of $ is a column",
        "Each window is a row.",
    ),
    "view_copies": (
        "$ makes a copy when it cannot make a view",
        "If `view` cannot make a view, it raises an error. `reshape` would make a copy.",
    ),
    "reshape_refuses": (
        "$ raises an error",
        "`reshape` works for any memory layout.",
    ),
    # Views and copies
    "copy_as_view": (
        "$ shares memory with `x`, and that no later operation makes a copy",
        "It is a copy, with its own memory.",
    ),
    "view_as_copy": (
        "$ is a copy",
        "It shares memory with `x`.",
    ),
    "assignment_to_copy": (
        "$ changes only a temporary copy",
        "An assignment changes the tensor that it indexes, with any kind of index.",
    ),
    "plus_equals_rebinds": (
        "$ leaves the tensor unchanged",
        "`+=` works in place.",
    ),
    "rebinding_writes": (
        "$ changes the tensor in place",
        "`+` creates a new tensor, and the name then refers to that new tensor.",
    ),
    "tuple_swaps": (
        "$ swaps the values, as it does in a Python list",
        "The right side holds views, not copies. So the first assignment overwrites a value that "
        "the second assignment needs.",
    ),
    "swap_right_first": (
        "the second assignment in $ happens first",
        "Python assigns from left to right.",
    ),
    "copy_swap_fails": (
        "$ overwrites a value before it reads it",
        "Indexing with a list makes a copy first, so the swap works.",
    ),
    "result_kept": (
        "$ changes the tensor in place",
        "Without the final `_`, the method returns a new tensor, and this code does not use it.",
    ),
    # Joining
    "stack_as_cat": (
        "$ works like `cat`",
        "`stack` adds a new dimension, and needs equal shapes.",
    ),
    "cat_as_stack": (
        "$ works like `stack`",
        "`cat` makes an existing dimension longer.",
    ),
    "stack_as_view": (
        "$ puts all of the first tensor before the second, in row-major order",
        "Only `dim=0` gives that order. With another `dim`, the elements of the tensors alternate.",
    ),
    "cat_flattens": (
        "$ flattens its inputs",
        "`cat` keeps their dimensions.",
    ),
    "cat_interleaves": (
        "$ alternates between its inputs",
        "All of the first input comes before the second.",
    ),
    "cat_needs_equal": (
        "$ needs equal shapes",
        "The sizes may differ along the dimension that `cat` joins.",
    ),
    "joining_pads": (
        "$ pads the smaller input with zeros",
        "`stack` and `cat` never pad.",
    ),
    "joining_crops": (
        "$ crops the larger input",
        "`stack` needs equal shapes.",
    ),
    "stack_dim_must_exist": (
        "`dim` in $ must be a dimension of the inputs",
        "It is a dimension of the result, which has one more than the inputs.",
    ),
    "unbind_keeps_dim": (
        "$ keeps the dimension, with size 1",
        "`unbind` removes the dimension. `split` would keep it.",
    ),
    "split_for_chunk": (
        "$ confuses the size of a piece with the number of pieces",
        "`split` takes the size of a piece, and `chunk` takes the number of pieces.",
    ),
    # Gathering
    "index_sorted": (
        "$ returns the elements in their original order",
        "The result follows the order of the index.",
    ),
    "repeats_read_once": (
        "$ reads a duplicate index only once",
        "An element is read once for each time that its index appears.",
    ),
    "index_as_destination": (
        "the index in $ says where each element goes",
        "It says where each element comes from.",
    ),
    "index_flattened": (
        "$ flattens its index first",
        "The index keeps its shape. A 2-D index replaces one dimension with two.",
    ),
    "brackets_as_gather": (
        "$ works like `gather`",
        "One index tensor selects whole rows or whole columns.",
    ),
    "pairs_as_block": (
        "$ combines every row index with every column index",
        "Index tensors are used in pairs, element by element.",
    ),
    "block_as_pairs": (
        "$ uses the row and column indices in pairs",
        "Here every row index is combined with every column index.",
    ),
    "block_transposed": (
        "$ has one row for each column index",
        "The result has one row for each row index.",
    ),
    "pairs_swapped": (
        "the two index tensors in $ are swapped",
        "The first selects rows, and the second selects columns.",
    ),
    "each_tensor_a_point": (
        "each index tensor in $ is one (row, column) pair",
        "One tensor holds all the rows, and the other holds all the columns.",
    ),
    "pairs_keep_dim": (
        "$ keeps two dimensions",
        "The result has the shape of the index tensors.",
    ),
    "pairs_as_zip": (
        "$ stops at the end of the shorter index tensor",
        "The two index tensors must broadcast together.",
    ),
    "pairs_need_equal": (
        "the index tensors in $ must have equal shapes",
        "They only need to broadcast together, and a size of 1 always does.",
    ),
    "stack_as_tuple": (
        "the stacked tensor in $ works like a tuple of two indices",
        "It is one tensor, so it indexes only dimension 0.",
    ),
    "gather_as_flat": (
        "the index in $ holds flat indices",
        "It holds indices along one dimension, `dim`.",
    ),
    "gather_whole_slices": (
        "$ works like indexing with a 1-D index tensor",
        "Each index stands for only one element, so the shape of the index matters.",
    ),
    "gather_drops_dim": (
        "$ removes the dimension of size 1",
        "The result has exactly the shape of the index.",
    ),
    "gather_broadcasts": (
        "$ broadcasts its index",
        "`gather` never broadcasts, so this index reads only the first row or column.",
    ),
    "take_along_as_gather": (
        "$ does not broadcast its index",
        "`take_along_dim` does broadcast. Only `gather` does not.",
    ),
    "gather_any_rank": (
        "$ accepts a 1-D index for a matrix",
        "The index needs as many dimensions as the tensor. Add `[:, None]`.",
    ),
    "index_no_longer": (
        "the index in $ is too long",
        "Along `dim`, the index may have any length.",
    ),
    # Accumulating
    "repeats_add_up": (
        "$ changes an element once for each time that its index appears",
        "The statement reads once and writes once, so a duplicate index changes its element only "
        "once.",
    ),
    "last_repeat_wins": (
        "$ uses only the last new value for each index",
        "All the values for an index are combined.",
    ),
    "first_repeat_wins": (
        "$ uses only the first new value for each index",
        "All the values for an index are combined.",
    ),
    "adding_replaces": (
        "$ discards the old values at those indices",
        "It adds to the old values.",
    ),
    "repeats_refused": (
        "a duplicate index makes $ raise an error",
        "Duplicate indices are allowed.",
    ),
    "alpha_scales_all": (
        "`alpha` multiplies the whole result of $",
        "`alpha` multiplies only the source.",
    ),
    "result_like_source": (
        "$ returns one result for each index",
        "The result has the shape of the target.",
    ),
    "empty_groups_vanish": (
        "$ leaves out the indices that are not in `ids`",
        "Those indices stay in the result, with the value 0.",
    ),
    "weights_ignored": (
        "$ counts the ids",
        "With `weights`, it sums the weights of each id.",
    ),
    "include_self_reversed": (
        "$ uses the opposite setting of `include_self`",
        "The old value is included by default, and left out with `include_self=False`.",
    ),
    "untouched_become_zero": (
        "$ sets the elements that are not indexed to 0",
        "Those elements keep their values.",
    ),
    "source_broadcasts": (
        "$ broadcasts its source",
        "The source needs one element, or one row, for each index.",
    ),
    "index_reads_source": (
        "$ adds `src[idx[i]]` at index `idx[i]`",
        "It adds `src[i]`, so the source needs one element, or one row, for each index.",
    ),
    "extra_ignored": (
        "$ ignores any extra values or extra indices",
        "The number of values must match the number of selected elements.",
    ),
    "source_like_target": (
        "the source in $ must be as long as the target",
        "The source must be as long as the index.",
    ),
    "index_add_as_scatter": (
        "$ works like `scatter_add`",
        "The index of `index_add` must be 1-D.",
    ),
    # Replacing
    "pad_first_dim": (
        "$ pads the first dimension",
        "The first pair of numbers is for the last dimension.",
    ),
    "pad_sides_swapped": (
        "the first number in $ is for the end",
        "The first number is for the start, and the second is for the end.",
    ),
    "pad_one_number_a_dim": (
        "each number in $ pads both sides of one dimension",
        "A pair of numbers pads one dimension: its start, and then its end.",
    ),
    "negative_pad_ignored": (
        "$ ignores the negative number",
        "Negative padding removes elements.",
    ),
    "splice_keeps_size": (
        "$ crops or pads the middle piece, to keep the old size",
        "The result is as long as its three pieces together.",
    ),
    "replacing_inserts": (
        "$ inserts the new values, and keeps the old ones",
        "It replaces the old values, so the shape stays the same.",
    ),
    "replacing_adds": (
        "$ adds the new values to the old ones",
        "It replaces the old values.",
    ),
    "roll_backwards": (
        "$ moves the elements in the opposite direction",
        "A positive shift moves them towards the end, and a negative shift towards the start.",
    ),
    "roll_drops": (
        "$ drops the elements that go past the edge, and fills the gap with 0",
        "They come back at the opposite edge.",
    ),
    "shift_backwards": (
        "$ moves the values in the opposite direction",
        "The left side of `=` is where the values go.",
    ),
    "shift_wraps": (
        "$ moves the values at one edge to the opposite edge",
        "Only the assigned slice changes. The other elements keep their values.",
    ),
    "clone_smears": (
        "$ reads values that it has just written",
        "`clone` copies all the values first.",
    ),
    "no_broadcast_on_write": (
        "the two sides of $ must have equal shapes",
        "The right side only needs to broadcast to the shape of the slice.",
    ),
    "written_once": (
        "$ writes the patch only once",
        "The patch is broadcast over the whole slice.",
    ),
    "broadcast_across": (
        "$ broadcasts along the other dimension",
        "Shapes are aligned from the right, and a dimension is repeated if it has size 1 or is "
        "missing.",
    ),
    "cast_rounds": (
        "$ rounds to the nearest integer",
        "An integer tensor drops the fractional part.",
    ),
    "cast_refused": (
        "$ raises an error because the value is a float",
        "An integer tensor drops the fractional part, with no error.",
    ),
    "assignment_promotes": (
        "$ changes the dtype of the tensor",
        "An assignment never changes the dtype, so the fractional part is dropped.",
    ),
    "assignment_resizes": (
        "$ resizes the tensor, as it would resize a Python list",
        "An assignment never changes the shape. The patch must broadcast to the slice.",
    ),
    "patch_cut_to_fit": (
        "$ writes only where the patch and the slice overlap",
        "The patch must broadcast to the whole slice.",
    ),
    "patch_padded": (
        "$ pads the patch with zeros",
        "An assignment never pads. The patch must broadcast to the slice.",
    ),
    "patch_overruns": (
        "$ writes past the end of the slice",
        "The patch must broadcast to the slice.",
    ),
    # Masks
    "mask_inverted": (
        "$ selects the elements where its mask or condition is False",
        "It selects the elements where it is True.",
    ),
    "bound_included": (
        "the `<` or `>` in $ includes equal values",
        "`<` and `>` are False for equal values.",
    ),
    "or_for_and": (
        "one true condition is enough in $",
        "`&` needs both conditions to be True.",
    ),
    "and_works_on_masks": (
        "`and` works element by element in $",
        "`and` needs a single True or False, so it raises an error. Use `&`.",
    ),
    "mask_keeps_shape": (
        "$ keeps the shape, and puts 0 in the other elements",
        "It returns only the selected elements, as a 1-D tensor.",
    ),
    "mask_always_flattens": (
        "the result of $ is 1-D",
        "A mask affects only the dimensions that it indexes. The others stay.",
    ),
    "mask_gives_positions": (
        "$ returns indices, as `nonzero` does",
        "It returns the values at those indices.",
    ),
    "mask_as_ints": (
        "False means index 0 and True means index 1 in $",
        "A boolean mask selects the elements where it is True.",
    ),
    "ints_as_mask": (
        "the integers in $ work as a mask",
        "Each integer is an index. Each 0 selects index 0, and each 1 selects index 1.",
    ),
    "ints_multiply": (
        "$ multiplies by the integers",
        "Each integer is an index. Each 0 selects index 0, and each 1 selects index 1.",
    ),
    "filling_selects": (
        "$ removes elements",
        "It replaces them, and keeps the shape.",
    ),
    "sum_keeps_dim": (
        "$ keeps the summed dimension, with size 1",
        "`sum` removes that dimension, unless you pass `keepdim=True`.",
    ),
    "count_as_total": (
        "$ sums the values that pass the comparison",
        "It sums True and False as 1 and 0, so it counts.",
    ),
    "other_triangle": (
        "$ keeps the other triangle",
        "`tril` keeps the lower triangle, and `triu` keeps the upper one.",
    ),
    "diagonal_left_out": (
        "$ keeps one diagonal fewer",
        "`tril(k)` and `triu(k)` both keep the elements with `column == row + k`.",
    ),
    "offset_backwards": (
        "the number in $ moves the diagonal in the opposite direction",
        "A positive number moves it up, and a negative number moves it down.",
    ),
    "scatter_as_where": (
        "$ takes each new value from the same index, as `where` does",
        "The new values are not matched by index. One value is needed for each True, in order.",
    ),
    "values_need_full_shape": (
        "the right side of $ needs the shape of the whole tensor",
        "It needs one value for each True.",
    ),
    "mask_needs_full_shape": (
        "the mask in $ needs the shape of the whole tensor",
        "A 1-D mask is allowed. It must match the first dimension for indexing, and the last "
        "dimension for `masked_fill`.",
    ),
    "mask_finds_its_dim": (
        "the mask in $ selects columns",
        "`x[mask]` selects rows, so the mask needs one value for each row. For columns, write "
        "`x[:, mask]`.",
    ),
    "brackets_broadcast_mask": (
        "$ broadcasts the mask",
        "Indexing does not broadcast a mask. The mask must match the first dimensions of the "
        "tensor.",
    ),
    "mask_cut_to_fit": (
        "$ crops or pads the mask",
        "The mask must match dimension 0 exactly.",
    ),
    # Gradients
    "gradient_as_values": (
        "$ holds the values of `x`, wherever the gradient is not 0",
        "It holds the derivative of the total with respect to each element of `x`.",
    ),
    "gradient_of_result": (
        "$ is all ones, with the shape of the tensor that is summed or averaged",
        "It always has the shape of `x`. Its values depend on every operation between `x` and the "
        "total.",
    ),
    "gradient_everywhere": (
        "$ is 1 for an element that does not affect the total",
        "The gradient of such an element is 0.",
    ),
    "mean_as_sum": (
        "$ is the gradient of a sum",
        "The code takes a mean, which divides the gradient by the number of elements.",
    ),
    "repeats_get_one_gradient": (
        "only the first use of each element in $ gives a gradient",
        "Every use gives a gradient, and these gradients are added.",
    ),
    "weights_left_out": (
        "the weights in $ do not affect the gradient",
        "Each weight multiplies the gradient of its element.",
    ),
    "one_factor_only": (
        "the gradient flows through only one factor of $",
        "It flows through both factors, so it is twice as large.",
    ),
    "one_path_only": (
        "the gradient flows through only the first slice in $",
        "It flows through both slices, and an element that is in both gets both gradients.",
    ),
    "sign_lost": (
        "the minus sign in $ does not affect the gradient",
        "It makes the gradient of the second slice negative.",
    ),
    "detach_ignored": (
        "the gradient flows through both factors of $",
        "The detached factor counts as a constant.",
    ),
    "detach_stops_all": (
        "`detach` stops the whole gradient in $",
        "The gradient still flows through the other factor.",
    ),
    "max_spreads": (
        "every element gets a gradient from $",
        "Only each maximum gets a gradient.",
    ),
    "overwritten_keeps_gradient": (
        "the replaced values still get a gradient after $",
        "A replaced value no longer affects the result, so no gradient flows through it.",
    ),
    "in_place_stops_gradient": (
        "$ stops the gradient of the changed elements",
        "Autograd records in-place operations too.",
    ),
    "no_writes_in_a_graph": (
        "autograd does not allow $",
        "This code changes a clone, and that is allowed.",
    ),
    "leaf_takes_writes": (
        "autograd allows $",
        "An in-place change to a leaf tensor that needs a gradient, or to a view of it, raises an "
        "error. Clone the tensor first.",
    ),
    "saved_is_a_copy": (
        "$ does not affect the backward pass",
        "A multiplication saves its inputs without copying them. Changing one makes `backward` "
        "raise an error.",
    ),
    "edit_reaches_back": (
        "$ changes a result that was computed earlier",
        "An in-place change never affects the values of an earlier sum or product.",
    ),
    "any_edit_breaks_backward": (
        "$ makes `backward` raise an error",
        "An addition does not save its inputs, so it is safe to change them.",
    ),
}


def explain_wrong_answer(mistakes: Sequence[tuple[str, str]]) -> str:
    """Explain a wrong answer. `mistakes` has a (misconception, code) pair for each misread step.

    The pairs are in the order in which the steps run. Only the first is explained. A later step
    works on a tensor that is already wrong, so its misconception may no longer describe what
    happens there.
    """
    name, code = mistakes[0]
    assumption, fact = MISCONCEPTIONS[name]
    sentences = [
        f"This answer assumes that {assumption.replace('$', code)}.",
        "That is wrong.",
        fact,
    ]
    for _, later_code in mistakes[1:]:
        sentences.append(f"The answer has another mistake in {later_code}.")
    return " ".join(sentences)
