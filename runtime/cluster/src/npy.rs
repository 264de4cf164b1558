//! Each process reads and writes its own part of a `.npy` file. The root opens the file, and `runtime/science` knows
//! the format.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::fs::File;
use std::io::Result;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{self, Path};
use std::{ptr, slice};

use crate::area::{Area, Place, Planes, Span, Store};
use crate::buffer::Buffer;
use crate::cut::{Cut, Margin};
use crate::exchange::Exchange;
use crate::link;
use crate::root::shared_text;

unsafe extern "C" {
    fn sac_science_loaded_fill(array: *mut u8, loaded: *const c_void);
    fn sac_science_npy_source(loaded: *const c_void, kind: &mut i32) -> *const c_char;
    fn sac_science_npy_read_part(
        path: *const u8,
        name: *const u8,
        kind: i32,
        offset: i64,
        part: *mut u8,
        length: i64,
    );
    fn sac_science_npy_save_parts(
        name: *const c_char,
        values: *const c_void,
        count: i64,
        write_parts: extern "C" fn(*const c_char, u64, &mut Saving) -> i32,
        gather: extern "C" fn(&mut Saving, &mut i64) -> *const u8,
        saving: *mut c_void,
    );
}

/// For each plane of a store, its offset in the array and its address.
fn stretches(store: &Store) -> impl Iterator<Item = (i64, *mut u8)> {
    let Area { planes, span } = store.area;
    let count = if span.is_empty() { 0 } else { planes.count };
    (0..count).map(move |plane| {
        (
            plane * planes.bytes + span.start,
            store.address(Place {
                plane,
                at: span.start,
            }),
        )
    })
}

fn as_path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(&text[..text.len() - 1]))
}

/// Fills a new alias with what the root has loaded. A file of another format is decoded by the root alone.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_fill(cut: &mut Cut, loaded: *const c_void) {
    let is_root = link::rank() == link::ROOT;
    *cut = Cut::new(cut.own_part(), cut.bounds.clone(), Margin::default());
    if !cut.store.buffer.is_unique() {
        cut.store = Store::new(cut.store.area);
    }
    link::agree();
    let mut kind = 0;
    // SAFETY: the root has the loaded file, whose name is a string.
    let name = unsafe {
        shared_text(if is_root {
            sac_science_npy_source(loaded, &mut kind)
        } else {
            ptr::null()
        })
    };
    let Some(name) = name.filter(|_| cut.bounds.is_some()) else {
        // SAFETY: as above.
        return unsafe { scatter(cut, loaded) };
    };
    // Only the root has followed the program into other folders.
    let path = path::absolute(as_path(&name)).unwrap_or_else(|_| as_path(&name).into());
    let path = link::shared_bytes(link::ROOT, &[path.as_os_str().as_bytes(), &[0]].concat());
    let kind = link::shared_number(link::ROOT, kind.into()) as i32;
    for (offset, part) in stretches(&cut.store) {
        // SAFETY: both texts end in a NUL, and the store has room for its part.
        unsafe {
            sac_science_npy_read_part(
                path.as_ptr(),
                name.as_ptr(),
                kind,
                offset,
                part,
                cut.store.area.span.length(),
            )
        };
    }
    link::next_step();
}

unsafe fn scatter(cut: &Cut, loaded: *const c_void) {
    let planes = Planes::flat(cut.planes().total());
    let bounds = (0..=link::size())
        .map(|rank| if rank > link::ROOT { planes.bytes } else { 0 })
        .collect();
    let is_root = link::rank() == link::ROOT;
    let span = if is_root {
        planes.all()
    } else {
        Span::new(planes.bytes, planes.bytes)
    };
    let source = Cut::new(
        Store::new(Area { planes, span }),
        Some(bounds),
        Margin::default(),
    );
    if is_root {
        // SAFETY: the store has the size of the loaded array.
        unsafe { sac_science_loaded_fill(source.store.buffer.data(), loaded) };
    }
    let mut exchange = Exchange::default();
    exchange.start(&source, |rank| cut.owned(rank).span, &cut.store);
    exchange.complete();
}

struct Saving<'a> {
    cut: &'a mut Cut,
    gathered: Option<Buffer>,
}

fn write_own_part(cut: &Cut, draft: &Path, start: u64) -> Result<()> {
    let own = cut.own_part();
    if own.area.span.is_empty() || cut.bounds.is_none() && link::rank() != link::ROOT {
        return Ok(());
    }
    let file = File::options().write(true).open(draft)?;
    for (offset, part) in stretches(&own) {
        // SAFETY: the store holds its part.
        let part = unsafe { slice::from_raw_parts(part, own.area.span.length() as usize) };
        file.write_all_at(part, start + offset as u64)?;
    }
    file.sync_data()
}

/// Gives the `errno` of the first process that has one, or 0.
fn write_together(cut: &Cut, draft: &[u8], start: u64) -> i32 {
    let start = link::shared_number(link::ROOT, start as i64) as u64;
    let own = match write_own_part(cut, as_path(draft), start) {
        Ok(()) => (link::size() as i64) << 32,
        Err(error) => {
            (link::rank() as i64) << 32 | i64::from(error.raw_os_error().unwrap_or(libc::EIO))
        }
    };
    link::least(own) as i32
}

extern "C" fn write_parts(draft: *const c_char, start: u64, saving: &mut Saving) -> i32 {
    link::agree();
    // SAFETY: the draft's name is a string.
    let draft = unsafe { CStr::from_ptr(draft) }.to_bytes_with_nul();
    link::shared_bytes(link::ROOT, draft);
    write_together(saving.cut, draft, start)
}

extern "C" fn gather(saving: &mut Saving, length: &mut i64) -> *const u8 {
    link::agree();
    link::shared_bytes(link::ROOT, &[]);
    *length = saving.cut.planes().total();
    saving.gathered.insert(saving.cut.gather_on_root()).data()
}

/// The values are the shape, and one of the elements' type unless they are complex.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_save(
    cut: &mut Cut,
    name: *const c_char,
    values: *const c_void,
    count: i64,
) {
    link::settle();
    if link::rank() == link::ROOT {
        let mut saving = Saving {
            cut,
            gathered: None,
        };
        // SAFETY: compiled code passes what that function takes.
        return unsafe {
            sac_science_npy_save_parts(
                name,
                values,
                count,
                write_parts,
                gather,
                (&raw mut saving).cast(),
            )
        };
    }
    link::agree();
    let draft = link::shared_bytes(link::ROOT, &[]);
    if draft.is_empty() {
        cut.gather_on_root();
    } else {
        write_together(cut, &draft, 0);
    }
}
