//! Lists of paths or arguments as the bytes of a file. Each ends in a NUL, the one byte that none can hold.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub fn encode(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    words
        .into_iter()
        .flat_map(|word| [word.as_ref().as_bytes(), b"\0"].concat())
        .collect()
}

pub fn decode(bytes: &[u8]) -> Vec<OsString> {
    let words = bytes
        .split_inclusive(|&byte| byte == 0)
        .filter_map(|word| word.strip_suffix(b"\0"));
    words
        .map(|word| OsStr::from_bytes(word).to_owned())
        .collect()
}
