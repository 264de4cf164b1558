//! PNG images, as `int` arrays of rows, columns and channels.

use std::io::{Cursor, Error, ErrorKind, Result};

use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Transformations};
use saccade_runtime::library::abi::{Text, elements, reserved};
use saccade_runtime::refuse;

use crate::file::{self, Output};
use crate::loaded::Loaded;

/// A small file can claim, and even hold, a vast image.
const MAX_PIXELS: u64 = 1 << 28;

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Error::other("it is truncated")
        }
        error => Error::other(format!("it is not a valid PNG image: {error}")),
    }
}

fn decode(file: Vec<u8>, keep_depth: bool) -> Result<Loaded> {
    let mut decoder = Decoder::new(Cursor::new(file));
    let (width, height) = decoder.read_header_info().map_err(explain)?.size();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        refuse!("it has {width} by {height} pixels, and the limit is {MAX_PIXELS} in all");
    }
    decoder.set_transformations(if keep_depth {
        Transformations::EXPAND
    } else {
        Transformations::normalize_to_color8()
    });
    let mut reader = decoder.read_info().map_err(explain)?;
    let size = reader.output_buffer_size().ok_or(ErrorKind::OutOfMemory)?;
    let mut pixels = reserved(size)?;
    pixels.resize(size, 0);
    let frame = reader.next_frame(&mut pixels).map_err(explain)?;
    reader.finish().map_err(explain)?;

    let samples = pixels[..frame.buffer_size()].chunks(frame.bit_depth as usize / 8);
    let mut numbers = reserved(samples.len())?;
    numbers.extend(samples.map(|sample| {
        sample
            .iter()
            .fold(0, |high, &low| high << 8 | i32::from(low))
    }));
    Loaded::of(
        &[
            frame.height as usize,
            frame.width as usize,
            frame.color_type.samples(),
        ],
        numbers,
    )
}

fn encode(
    out: &mut Output,
    [rows, columns, channels]: [i32; 3],
    samples: &[i32],
    bits: i32,
) -> Result<()> {
    if rows == 0 || columns == 0 {
        refuse!(
            "an image needs at least one pixel, and this one has {rows} rows and {columns} columns"
        );
    }
    let mut encoder = Encoder::new(out, columns as u32, rows as u32);
    encoder.set_color(match channels {
        1 => ColorType::Grayscale,
        2 => ColorType::GrayscaleAlpha,
        3 => ColorType::Rgb,
        4 => ColorType::Rgba,
        _ => refuse!("an image has 1 to 4 channels, not {channels}"),
    });
    encoder.set_depth(match bits {
        8 => BitDepth::Eight,
        16 => BitDepth::Sixteen,
        _ => refuse!("a sample has 8 or 16 bits, not {bits}"),
    });
    let (maximum, size) = ((1 << bits) - 1, bits as usize / 8);
    if let Some(at) = samples
        .iter()
        .position(|sample| !(0..=maximum).contains(sample))
    {
        let (pixel, columns) = (at / channels as usize, columns as usize);
        refuse!(
            "the pixel at [{},{}] holds {}, outside 0 to {maximum}",
            pixel / columns,
            pixel % columns,
            samples[at]
        );
    }
    let mut bytes = reserved(samples.len() * size)?;
    bytes.extend(samples.iter().flat_map(|sample| {
        sample
            .to_be_bytes()
            .into_iter()
            .skip(size_of::<i32>() - size)
    }));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    Ok(writer.finish()?)
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_png_load(name: Text, keep_depth: bool) -> Box<Loaded> {
    file::load(name, |file| decode(file::contents(file)?, keep_depth))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_png_save(
    name: Text,
    shape: &[i32; 3],
    samples: *const i32,
    bits: i32,
) {
    // SAFETY: the samples have that shape.
    let samples = unsafe {
        elements(
            samples,
            shape.iter().map(|&extent| extent as usize).product(),
        )
    };
    file::save(name, |out| encode(out, *shape, samples, bits));
}
