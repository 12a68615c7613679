//! Plans: versioned steps, each with a verdict.
