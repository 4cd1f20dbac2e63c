//! The cells of the benchmarks' tables.

/// The least, the median and the greatest.
pub fn spread(mut values: Vec<f64>) -> Option<[f64; 3]> {
    values.sort_by(f64::total_cmp);
    Some([*values.first()?, values[values.len() / 2], *values.last()?])
}

/// A figure with about three digits.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 1.0))
}

/// How many times `values` are `bases`, round by round.
pub fn ratio(values: &[f64], bases: &[f64]) -> String {
    let ratios = values.iter().zip(bases).map(|(value, base)| value / base).collect();
    spread(ratios)
        .map(|[least, median, most]| format!("{median:.1}x ({least:.1} to {most:.1})"))
        .unwrap_or_default()
}

/// The arguments of the process, without the one that `cargo bench` adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|argument| argument != "--bench").collect()
}
