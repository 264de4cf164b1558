//! `Clock`: seconds since 1970 as local dates and times.

use std::io::Result;

use super::abi::{Out, OwnedText, Text, owned_array, reserved};
use super::{checked, non_negative};

unsafe extern "C" {
    safe fn tzset();
}

/// The first of January 1900, leaving it to `mktime` to work out daylight saving.
fn blank_date() -> libc::tm {
    // SAFETY: all fields are integers or pointers, for which zero is valid.
    libc::tm {
        tm_mday: 1,
        tm_isdst: -1,
        ..unsafe { std::mem::zeroed() }
    }
}

fn local(time: i64) -> Result<libc::tm> {
    let mut date = blank_date();
    // The program may have changed TZ, which localtime_r need not notice.
    tzset();
    // SAFETY: both pointers are to live values.
    if unsafe { libc::localtime_r(&time, &mut date) }.is_null() {
        refuse!("the time {time} is outside the calendar");
    }
    Ok(date)
}

/// The nine fields of C's `struct tm`, in its order.
#[unsafe(no_mangle)]
extern "C" fn sac_time_fields(time: i64) -> *mut i32 {
    let libc::tm {
        tm_sec,
        tm_min,
        tm_hour,
        tm_mday,
        tm_mon,
        tm_year,
        tm_wday,
        tm_yday,
        tm_isdst,
        ..
    } = checked(|| local(time));
    owned_array(&[
        tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst,
    ])
}

fn seconds(mut date: libc::tm) -> Option<i64> {
    // -1 is a valid time, so failure shows in the weekday being left alone.
    date.tm_wday = -1;
    // SAFETY: the pointer is to a live value.
    let time = unsafe { libc::mktime(&mut date) };
    (date.tm_wday >= 0).then_some(time)
}

#[unsafe(no_mangle)]
extern "C" fn sac_mktime(time: Out<i64>, worked: Out<bool>, fields: &[i32; 6]) {
    let [tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec] = *fields;
    let result = seconds(libc::tm {
        tm_year,
        tm_mon,
        tm_mday,
        tm_hour,
        tm_min,
        tm_sec,
        ..blank_date()
    });
    time.write(result.unwrap_or(-1));
    worked.write(result.is_some());
}

#[unsafe(no_mangle)]
extern "C" fn sac_strftime(size: i32, format: Text, time: i64) -> OwnedText {
    checked(|| {
        let mut text = reserved::<u8>(non_negative(size, "the size for strftime")?)?;
        // SAFETY: the buffer has room for `size` bytes, and strftime says how many it wrote.
        unsafe {
            let length = libc::strftime(
                text.as_mut_ptr().cast(),
                size as usize,
                format.as_ptr(),
                &local(time)?,
            );
            text.set_len(length);
        }
        Ok(OwnedText::new(text))
    })
}

/// The time and the unread text; -1 and the whole text if it does not match.
fn parse<'a>(text: Text<'a>, format: Text) -> (i64, &'a [u8]) {
    let mut date = blank_date();
    // SAFETY: both are C strings, and the pointer is to a live value.
    let end = unsafe { libc::strptime(text.as_ptr(), format.as_ptr(), &mut date) };
    if end.is_null() {
        (-1, text.bytes())
    } else {
        (seconds(date).unwrap_or(-1), text.rest(end))
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_strptime(time: Out<i64>, rest: Out<OwnedText>, text: Text, format: Text) {
    let parsed = parse(text, format);
    time.write(parsed.0);
    rest.write(OwnedText::new(parsed.1));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_survives_parsing_and_printing() {
        let format = Text::from(c"%Y-%m-%d %H:%M");
        let (time, rest) = parse(c"2000-02-29 12:34 sharp".into(), format);
        assert_eq!(rest, b" sharp");
        assert_eq!(sac_strftime(40, format, time).text(), "2000-02-29 12:34");
        assert_eq!(local(time).unwrap().tm_yday, 59);
        assert_eq!(parse(c"never".into(), format), (-1, &b"never"[..]));
    }
}
