"""D-FINE: a real-time detection transformer that refines each edge as a distribution."""
