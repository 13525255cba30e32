"""The rules of `explain`, in one module for each subject."""

#: The order in which the rules are tried. Within a module, they are tried from top to bottom.
#: The order matters for errors, because only the first rule that answers is reported.
MODULES = (
    "argument_types",
    "index_along_dim",
    "indexing",
    "broadcasting",
    "casts",
    "dims_and_counts",
    "empty_selections",
    "gradients",
    "token_ids",
    "joining",
    "loss_labels",
    "lost_writes",
    "masks",
    "nans",
    "misused_indices",
    "element_order",
    "duplicate_indices",
    "reshaping",
    "resizing",
    "padding",
    "shared_memory",
    "scatter_sources",
    "stale_reads",
    "sum_precision",
    "assigned_values",
    "in_place",
    "wrong_values",
)
