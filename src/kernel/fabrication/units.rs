//! Units, and the values that a figure may have had in an observation's own unit.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    None,
    Percent,
    /// A multiple, as in "3x".
    Times,
    Money,
    /// This many seconds.
    Time(f64),
    /// This power of 1000 or 1024 bytes.
    Bytes(i32),
    Degrees,
    /// This many metres.
    Length(f64),
    /// This many kilograms.
    Mass(f64),
}

pub(super) const DAY: f64 = 86_400.0;

impl Unit {
    pub(super) fn named(word: &str) -> Option<Self> {
        Some(match word {
            "%" | "％" | "percent" | "pct" | "prozent" | "percentage" | "pp" => Self::Percent,
            "x" | "×" | "times" | "fold" => Self::Times,
            "$" | "€" | "£" | "usd" | "eur" | "gbp" | "dollars" | "euros" | "euro" | "cents" => {
                Self::Money
            }
            "µs" | "us" | "microseconds" => Self::Time(1e-6),
            "ms" | "millisecond" | "milliseconds" => Self::Time(1e-3),
            "s" | "sec" | "secs" | "second" | "seconds" | "sekunden" | "secondes" | "segundos" | "秒" => {
                Self::Time(1.0)
            }
            "min" | "mins" | "minute" | "minutes" | "minuten" | "minutos" | "minuti" | "минут" | "分" => {
                Self::Time(60.0)
            }
            "h" | "hr" | "hrs" | "hour" | "hours" | "stunden" | "heures" | "horas" | "ore" => {
                Self::Time(3600.0)
            }
            "d" | "day" | "days" | "nights" | "tage" | "tagen" | "jours" | "días" | "dias" | "giorni" => {
                Self::Time(DAY)
            }
            "week" | "weeks" => Self::Time(7.0 * DAY),
            "month" | "months" => Self::Time(30.4 * DAY),
            "year" | "years" => Self::Time(365.25 * DAY),
            "byte" | "bytes" => Self::Bytes(0),
            "kb" | "kib" | "ko" | "kilobytes" | "kbps" => Self::Bytes(1),
            "mb" | "mib" | "mi" | "mo" | "megabytes" | "mbps" => Self::Bytes(2),
            "gb" | "gib" | "gi" | "go" | "gigabytes" | "gbps" => Self::Bytes(3),
            "tb" | "tib" | "terabytes" => Self::Bytes(4),
            "°" | "degrees" | "f" | "c" => Self::Degrees,
            "km" | "kilometres" | "kilometers" => Self::Length(1000.0),
            "mile" | "miles" | "mph" => Self::Length(1609.344),
            "metres" | "meters" => Self::Length(1.0),
            "ft" | "feet" => Self::Length(0.3048),
            "inch" | "inches" => Self::Length(0.0254),
            "cm" => Self::Length(0.01),
            "kg" | "kilograms" => Self::Mass(1.0),
            "lb" | "lbs" | "pounds" => Self::Mass(0.453_592),
            "tonnes" | "tons" => Self::Mass(1000.0),
            "kwh" | "kw" | "mwh" | "litres" | "liters" | "cores" => Self::Mass(1.0),
            _ => return None,
        })
    }

    /// Each `(factor, offset)` that turns a figure in this unit into what a tool may have reported.
    pub(super) fn conversions(self) -> Vec<(f64, f64)> {
        let per = |size: f64, others: &[f64]| others.iter().map(|other| (size / other, 0.0)).collect();
        let mut all: Vec<_> = match self {
            Self::None | Self::Times => Vec::new(),
            Self::Percent => vec![(0.01, 0.0)],
            Self::Money => vec![(100.0, 0.0)],
            Self::Time(size) => per(size, &[1e-9, 1e-6, 1e-3, 1.0, 60.0, 3600.0, DAY]),
            Self::Bytes(power) => (0..=4)
                .flat_map(|other| [1000_f64, 1024.0].map(|base| (base.powi(power - other), 0.0)))
                .collect(),
            Self::Degrees => vec![(1.8, 32.0), (1.0 / 1.8, -32.0 / 1.8), (1.0, 273.15)],
            Self::Length(size) => per(size, &[0.001, 1.0, 1000.0, 1609.344, 0.3048]),
            Self::Mass(size) => per(size, &[0.001, 1.0, 0.453_592]),
        };
        all.retain(|&conversion| conversion != (1.0, 0.0));
        all.push((1.0, 0.0));
        all
    }
}

/// What a word after a number multiplies it by.
pub(super) fn magnitude(word: &str) -> Option<f64> {
    Some(match word {
        "hundred" => 1e2,
        "k" | "thousand" | "mil" | "mille" | "tausend" | "тыс" | "千" => 1e3,
        "万" | "만" => 1e4,
        "lakh" => 1e5,
        "m" | "mn" | "million" | "millions" | "millionen" | "mio" | "millones" | "milhões" | "млн" => 1e6,
        "crore" => 1e7,
        "億" | "亿" => 1e8,
        "b" | "bn" | "billion" | "mrd" | "milliarden" | "milliards" => 1e9,
        "trillion" => 1e12,
        _ => return None,
    })
}
