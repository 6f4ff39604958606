"""Move curvature from the loss to the ridge, where the perspective bound can use it."""
