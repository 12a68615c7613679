//! The Assize kernel: sessions, verdicts, holds, receipts and undo.
