//! What the kernel observed for an agent.
