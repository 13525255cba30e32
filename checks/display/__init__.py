"""Everything that a learner sees: cards, pictures of tensors, widgets and charts."""
