//! The with-loop and loop IR, with its builder, prover, printer and verifier.
