//! What the kernel can observe for an agent.
