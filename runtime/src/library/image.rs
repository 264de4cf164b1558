//! Netpbm images: PPM in colour and PGM in grey, each as text or binary.

use std::io::{Result, Write};

use super::abi::{Out, Text, elements, owned_array};
use super::checked;
use super::stream::{Stream, is_space};

const LARGEST_MAXIMUM: i32 = 65535;
const PGM_LINE_LENGTH: usize = 70;

struct Format {
    name: &'static str,
    channels: usize,
    text_magic: &'static str,
    binary_magic: &'static str,
}

const PGM: Format = Format {
    name: "PGM",
    channels: 1,
    text_magic: "P2",
    binary_magic: "P5",
};
const PPM: Format = Format {
    name: "PPM",
    channels: 3,
    text_magic: "P3",
    binary_magic: "P6",
};

fn format(colour: bool) -> &'static Format {
    if colour { &PPM } else { &PGM }
}

struct Image {
    height: i32,
    width: i32,
    maximum: i32,
    samples: Vec<i32>,
}

struct Reader<'a> {
    stream: &'a mut Stream,
    format: &'a Format,
}

impl Reader<'_> {
    fn malformed<T>(&self, problem: &str) -> Result<T> {
        refuse!(
            "malformed {} image in {}: {problem}",
            self.format.name,
            self.stream.name()
        )
    }

    fn image(&mut self) -> Result<Image> {
        let Format {
            text_magic,
            binary_magic,
            channels,
            ..
        } = *self.format;
        self.stream.skip_byte_order_mark()?;
        self.skip_layout()?;
        let magic = self.stream.read_while(2, |_| true)?;
        let binary = magic == binary_magic.as_bytes();
        if !binary && magic != text_magic.as_bytes() {
            return self.malformed(&format!(
                "it does not start with {text_magic} or {binary_magic}"
            ));
        }
        let crlf = self.stream.read_while(2, is_space)? == b"\r\n";
        let (width, height, maximum) = (
            self.field("a width")?,
            self.field("a height")?,
            self.field("a maximum")?,
        );
        if !(1..=LARGEST_MAXIMUM).contains(&maximum) {
            return self.malformed(&format!(
                "its maximum is {maximum}, not from 1 to {LARGEST_MAXIMUM}"
            ));
        }
        // One byte ends the header. A line feed after it is a sample, unless the header's lines end in CRLF.
        if binary && self.stream.read_if(is_space)? == Some(b'\r') && crlf {
            self.stream.read_if(|byte| byte == b'\n')?;
        }
        let mut samples = Vec::new();
        for _ in 0..width as u64 * height as u64 * channels as u64 {
            let sample = match binary {
                true if maximum > 255 => self.byte()? * 256 + self.byte()?,
                true => self.byte()?,
                false => self.sample()?,
            };
            if sample > maximum {
                return self.malformed(&format!(
                    "the sample {sample} exceeds the maximum {maximum}"
                ));
            }
            samples.push(sample);
        }
        Ok(Image {
            height,
            width,
            maximum,
            samples,
        })
    }

    fn byte(&mut self) -> Result<i32> {
        self.stream.read_byte()?.map_or_else(
            || self.malformed("it ends too early"),
            |byte| Ok(byte.into()),
        )
    }

    /// Skips a comment with the carriage return or line feed that ends it, and says whether there was one.
    fn skip_comment(&mut self) -> Result<bool> {
        let found = self.stream.read_if(|byte| byte == b'#')?.is_some();
        while found
            && self
                .stream
                .read_byte()?
                .is_some_and(|byte| byte != b'\r' && byte != b'\n')
        {}
        Ok(found)
    }

    fn skip_layout(&mut self) -> Result<()> {
        while self.stream.read_if(is_space)?.is_some() || self.skip_comment()? {}
        Ok(())
    }

    fn digits(&mut self) -> Result<Vec<u8>> {
        self.stream
            .read_while(usize::MAX, |byte| byte.is_ascii_digit())
    }

    /// A number of the header. As pbm(5) has it, a comment may stand within it, and is no white space.
    fn field(&mut self, what: &str) -> Result<i32> {
        self.skip_layout()?;
        let mut digits = self.digits()?;
        while self.skip_comment()? {
            digits.extend(self.digits()?);
        }
        self.number(&digits, what)
    }

    fn sample(&mut self) -> Result<i32> {
        self.skip_layout()?;
        let digits = self.digits()?;
        self.number(&digits, "a sample")
    }

    fn number(&mut self, digits: &[u8], what: &str) -> Result<i32> {
        if digits.is_empty() {
            let found = self.byte()? as u8;
            return self.malformed(&format!(
                "expected {what}, but found '{}'",
                found.escape_ascii()
            ));
        }
        String::from_utf8_lossy(digits)
            .parse()
            .or_else(|_| self.malformed(&format!("{what} is too large")))
    }
}

/// The whole file, so that nothing is written for an image that is refused.
fn encode(
    format: &Format,
    [height, width]: [i32; 2],
    samples: &[i32],
    maximum: i32,
    binary: bool,
) -> Result<Vec<u8>> {
    if !(1..=LARGEST_MAXIMUM).contains(&maximum) {
        refuse!(
            "the maximum of a {} image must be from 1 to {LARGEST_MAXIMUM}, but is {maximum}",
            format.name
        );
    }
    let row = width as usize * format.channels;
    if let Some(offset) = samples
        .iter()
        .position(|sample| !(0..=maximum).contains(sample))
    {
        let (y, x) = (offset / row, offset % row / format.channels);
        refuse!(
            "the pixel at [{y},{x}] holds {}, which is outside 0 to {maximum}",
            samples[offset]
        );
    }
    let magic = if binary {
        format.binary_magic
    } else {
        format.text_magic
    };
    let mut out = format!("{magic}\n{width} {height}\n{maximum}\n").into_bytes();
    if binary {
        let skipped = if maximum > 255 { 0 } else { 1 };
        out.extend(
            samples
                .iter()
                .flat_map(|&sample| (sample as u16).to_be_bytes().into_iter().skip(skipped)),
        );
        return Ok(out);
    }
    let mut line_start = out.len();
    for (offset, sample) in samples.iter().enumerate() {
        let digits = sample.to_string();
        let line_is_full = match format.channels {
            1 => out.len() - line_start + digits.len() >= PGM_LINE_LENGTH,
            _ => offset > 0 && offset % row == 0,
        };
        if line_is_full {
            out.push(b'\n');
            line_start = out.len();
        } else if offset > 0 {
            out.push(b' ');
        }
        out.extend(digits.bytes());
    }
    if !samples.is_empty() {
        out.push(b'\n');
    }
    Ok(out)
}

/// # Safety
/// `samples` must be an array of the given shape, with three samples a pixel if in colour.
unsafe fn encode_array(
    colour: bool,
    shape: [i32; 2],
    samples: *const i32,
    maximum: i32,
    binary: bool,
) -> Result<Vec<u8>> {
    let format = format(colour);
    // SAFETY: the caller's promise.
    let samples = unsafe {
        elements(
            samples,
            shape[0] as usize * shape[1] as usize * format.channels,
        )
    };
    encode(format, shape, samples, maximum, binary)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_image_write(
    stream: &mut Stream,
    colour: bool,
    shape: &[i32; 2],
    samples: *const i32,
    maximum: i32,
    binary: bool,
) {
    // SAFETY: the library passes the image's own shape.
    checked(|| {
        stream.write_all(&unsafe { encode_array(colour, *shape, samples, maximum, binary) }?)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_image_save(
    path: Text,
    colour: bool,
    shape: &[i32; 2],
    samples: *const i32,
    maximum: i32,
    binary: bool,
) {
    checked(|| {
        // SAFETY: the library passes the image's own shape.
        let bytes = unsafe { encode_array(colour, *shape, samples, maximum, binary) }?;
        let mut stream = Stream::open(path, c"wb".into());
        stream.write_all(&bytes)?;
        stream.close()
    });
}

#[unsafe(no_mangle)]
extern "C" fn sac_image_read(stream: &mut Stream, colour: bool) -> Box<Image> {
    Box::new(checked(|| {
        Reader {
            stream,
            format: format(colour),
        }
        .image()
    }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_image_load(path: Text, colour: bool) -> Box<Image> {
    Box::new(checked(|| {
        Reader {
            stream: &mut Stream::open(path, c"rb".into()),
            format: format(colour),
        }
        .image()
    }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_image_header(
    height: Out<i32>,
    width: Out<i32>,
    maximum: Out<i32>,
    image: &Image,
) {
    height.write(image.height);
    width.write(image.width);
    maximum.write(image.maximum);
}

#[unsafe(no_mangle)]
extern "C" fn sac_image_samples(image: &Image, _height: i32, _width: i32) -> *mut i32 {
    owned_array(&image.samples)
}

#[unsafe(no_mangle)]
extern "C" fn sac_image_free(_image: Box<Image>) {}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(format: &Format, bytes: &[u8]) -> Result<Image> {
        Reader {
            stream: &mut Stream::reading(bytes)?,
            format,
        }
        .image()
    }

    #[test]
    fn text_images_break_their_lines_as_specified() {
        let colour = encode(&PPM, [2, 1], &[255, 0, 0, 1, 2, 3], 255, false).unwrap();
        assert_eq!(colour, b"P3\n1 2\n255\n255 0 0\n1 2 3\n");
        let grey =
            String::from_utf8(encode(&PGM, [2, 10], &[100; 20], 255, false).unwrap()).unwrap();
        assert_eq!(
            grey.lines().skip(3).map(str::len).collect::<Vec<_>>(),
            [67, 11]
        );
    }

    #[test]
    fn binary_images_are_read_back() {
        let bytes = encode(&PGM, [1, 2], &[10, 5000], 65535, true).unwrap();
        assert_eq!(bytes, b"P5\n2 1\n65535\n\x00\x0a\x13\x88");
        let image = decode(&PGM, &bytes).unwrap();
        assert_eq!(
            (image.height, image.width, image.maximum, image.samples),
            (1, 2, 65535, vec![10, 5000])
        );
    }

    #[test]
    fn crlf_and_comments_change_nothing() {
        assert_eq!(
            decode(&PGM, b"P2\r\n# note\r\n2 1\r\n9\r\n3 4\r\n")
                .unwrap()
                .samples,
            [3, 4]
        );
        assert_eq!(
            decode(&PGM, b"P5\r\n2 1\r\n255\r\n\n\r").unwrap().samples,
            [10, 13]
        );
        assert_eq!(decode(&PGM, b"P5 2 1 255\r\n\r").unwrap().samples, [10, 13]);
        assert_eq!(
            decode(&PGM, b"P5 2 1 25#note\n5#note\r\nAB")
                .unwrap()
                .samples,
            [65, 66]
        );
        assert_eq!(
            decode(&PGM, b"P2\r#note\r2 1\r9\r3#note\r4")
                .unwrap()
                .samples,
            [3, 4]
        );
    }

    #[test]
    fn bad_images_are_refused() {
        let problem = |bytes| decode(&PPM, bytes).err().unwrap().to_string();
        assert_eq!(
            problem(b"P2 1 1 9 0"),
            "malformed PPM image in the string: it does not start with P3 or P6"
        );
        assert!(problem(b"P6 2000000000 2000000000 255 ab").ends_with("it ends too early"));
        assert!(problem(b"P3 1 1 9 0 0 10").ends_with("the sample 10 exceeds the maximum 9"));
        assert!(problem(b"P3 1 -1").ends_with("expected a height, but found '-'"));
        let error = encode(&PGM, [2, 2], &[0, 0, 256, 0], 255, true).unwrap_err();
        assert_eq!(
            error.to_string(),
            "the pixel at [1,0] holds 256, which is outside 0 to 255"
        );
    }
}
