"""The HTML report. Each module works out one view's figures, and `templates/report` words and draws them."""
