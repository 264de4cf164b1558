//! A compiler from the array language SaC to multithreaded, vectorised C.
