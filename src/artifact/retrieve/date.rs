//! Dates as people write them.

use jiff::civil::Date;

const MONTHS: &str = "january february march april may june july august september october november december";

/// The day that it names, as `2026-03-04`. A time after it is left out.
pub(super) fn read(text: &str, day_first: bool) -> Option<String> {
    let day = match text.split_once(':') {
        Some((with_hour, _)) => with_hour.rsplit_once([' ', 'T'])?.0,
        None => text,
    };
    let parts = Vec::from_iter(day.split([' ', '/', '-', '.', ',']).filter(|part| !part.is_empty()));
    let [year, month, day] = match parts[..] {
        [year, month, day] if year.len() == 4 && named(year).is_none() => [year, month, day],
        [month, day, year] if named(month).is_some() => [year, month, day],
        [day, month, year] if day_first || named(month).is_some() => [year, month, day],
        [month, day, year] => [year, month, day],
        _ => return None,
    };
    // With two digits, any of the three could be the year.
    let year = Some(year).filter(|year| year.len() == 4)?.parse().ok()?;
    let date = Date::new(year, named(month).or(month.parse().ok())?, day.parse().ok()?);
    Some(date.ok()?.to_string())
}

fn named(month: &str) -> Option<i8> {
    let start = month.to_lowercase();
    let mut months = MONTHS.split(' ').zip(1..=12);
    months.find(|(name, _)| start.len() >= 3 && name.starts_with(&start)).map(|(_, number)| number)
}
