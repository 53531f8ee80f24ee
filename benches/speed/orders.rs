//! The four phase orders against the register limit, as a table and as `docs/orders.svg`.

use std::path::Path;

use itertools::Itertools;
use plotters::prelude::*;
use rayon::prelude::*;

use crate::tool::{ROOT, geometric_mean, run_workload, workload_names};

/// With colours that stay apart for the colour-blind.
const ORDERS: [(&str, RGBColor); 4] = [
    ("allocate-first", RGBColor(230, 159, 0)),
    ("schedule-first", RGBColor(86, 180, 233)),
    ("on-demand", RGBColor(204, 121, 167)),
    ("reorganize", RGBColor(0, 0, 0)),
];
const LIMITS: [u32; 7] = [5, 6, 8, 12, 16, 24, 32];
const FIGURES: [&str; 3] = ["Thousands of cycles", "Thousands of spill operations", "Peak pressure"];

/// Each of `FIGURES` for each of `ORDERS`.
type Row = [[f64; FIGURES.len()]; ORDERS.len()];

pub fn compare(scratch: &Path) {
    println!("\nOver the workloads: the geometric mean of the cycles, the sum of the spill operations that ran,");
    println!("and the geometric mean of the peak pressure, each for {}\n", ORDERS.map(|(name, _)| name).join(" / "));
    println!("| Machine | {} |\n|---|---|---|---|", FIGURES.join(" | "));
    let row = |flags: &[&str]| {
        let row: Row = ORDERS.map(|(order, _)| measure(scratch, &[&["--order", order, "-m"], flags].concat()));
        let cell = |(figure, digits): (usize, usize)| row.map(|it| format!("{:.digits$}", it[figure])).join(" / ");
        println!("| `{}` | {} |", flags.join(" "), [(0, 0), (1, 0), (2, 1)].map(cell).join(" | "));
        row
    };
    row(&["starved"]);
    plot(&LIMITS.map(|limit| row(&["wide", "--regs", &limit.to_string()]))).unwrap();
}

fn measure(scratch: &Path, flags: &[&str]) -> [f64; FIGURES.len()] {
    let run = |name: &String| {
        let folder = tempfile::tempdir_in(scratch).unwrap();
        run_workload(folder.path(), name, &format!("benches/workloads/{name}.c"), flags)
    };
    let runs: Vec<_> = workload_names().par_iter().map(run).collect();
    let each = |key| runs.iter().map(move |run| run.figure(key));
    [geometric_mean(each("cycles")) / 1e3, each("spills").sum::<f64>() / 1e3, geometric_mean(each("peak_gpr"))]
}

fn plot(rows: &[Row; LIMITS.len()]) -> anyhow::Result<()> {
    let path = Path::new(ROOT).join("docs/orders.svg");
    let page = SVGBackend::new(&path, (990, 330)).into_drawing_area();
    page.fill(&WHITE)?;
    for (figure, panel) in page.split_evenly((1, FIGURES.len())).iter().enumerate() {
        let top = rows.iter().flatten().map(|it| it[figure]).fold(0.0, f64::max) * 1.05;
        let mut chart = ChartBuilder::on(panel)
            .caption(FIGURES[figure], ("sans-serif", 18))
            .margin(10)
            .x_label_area_size(40)
            .y_label_area_size(40)
            .build_cartesian_2d((4..LIMITS[LIMITS.len() - 1]).with_key_points(LIMITS.to_vec()), 0.0..top)?;
        let whole = |value: &f64| format!("{value:.0}");
        chart.configure_mesh().max_light_lines(0).y_label_formatter(&whole).x_desc("--regs, on wide").draw()?;
        for (order, (name, colour)) in ORDERS.into_iter().enumerate() {
            let points = LIMITS.into_iter().zip_eq(rows).map(|(limit, row)| (limit, row[order][figure]));
            chart
                .draw_series(LineSeries::new(points, colour.stroke_width(2)))?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2)));
        }
        if figure == 0 {
            chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).background_style(WHITE).draw()?;
        }
    }
    Ok(page.present()?)
}
