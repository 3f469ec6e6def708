"""D-FINE: a real-time detection transformer that predicts each box edge as a distribution."""
