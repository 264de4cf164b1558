//! Keeps a host's locale from changing how numbers and dates are read and written.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// While this lives, its thread has the locale "C", as a program would.
pub struct Plain {
    outer: libc::locale_t,
}

impl Plain {
    pub fn enter() -> Plain {
        static LOCALE: AtomicPtr<libc::c_void> = AtomicPtr::new(ptr::null_mut());
        // SAFETY: the locale is never freed. If it could not be made, `uselocale` changes nothing.
        unsafe {
            if LOCALE.load(Relaxed).is_null() {
                LOCALE.store(
                    libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut()),
                    Relaxed,
                );
            }
            Plain {
                outer: libc::uselocale(LOCALE.load(Relaxed)),
            }
        }
    }
}

impl Drop for Plain {
    fn drop(&mut self) {
        // SAFETY: this thread had that locale.
        unsafe { libc::uselocale(self.outer) };
    }
}
