"""Reports on a run: its metrics log, TensorBoard events, charts, advice and HTML report."""
