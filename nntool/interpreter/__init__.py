"""Where NNTool kept its shell."""
