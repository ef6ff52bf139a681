//! The manual's chart of memory.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::scene::short;

type Drawn = Result<(), Box<dyn std::error::Error>>;

pub const BLUE: RGBColor = RGBColor(70, 120, 180);
pub const ORANGE: RGBColor = RGBColor(220, 120, 40);
pub const RED: RGBColor = RGBColor(170, 40, 50);
pub const GREY: RGBColor = RGBColor(130, 130, 130);

/// Bits an item against items.
pub struct Line<'a> {
    pub name: String,
    pub colour: RGBColor,
    pub points: &'a [(u64, f64)],
}

/// One titled panel above another, on the same logarithmic axes.
pub fn memory(path: &str, panels: &[(&str, Vec<Line>)]) -> Drawn {
    const BITS: [f64; 8] = [5.0, 10.0, 20.0, 30.0, 50.0, 100.0, 200.0, 500.0];
    const LEGEND_WIDTH: u32 = 300;
    let points = || panels.iter().flat_map(|panel| &panel.1).flat_map(|line| line.points);
    let fewest = points().map(|point| point.0).min().ok_or("no points")?;
    let most = points().map(|point| point.0).max().ok_or("no points")?;
    let top = points().map(|point| point.1).fold(500.0, f64::max) * 1.1;
    let powers_of_ten: Vec<_> =
        (fewest.ilog10()..=most.ilog10()).map(|power| 10_f64.powi(power as i32)).collect();

    let canvas = SVGBackend::new(path, (860, 360 * panels.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let font = ("sans-serif", 15);
    for (area, (title, lines)) in canvas.split_evenly((panels.len(), 1)).iter().zip(panels) {
        let (plot, legend) = area.split_horizontally(860 - LEGEND_WIDTH);
        let items = (fewest as f64..most as f64).log_scale().with_key_points(powers_of_ten.clone());
        let bits = (BITS[0]..top).log_scale().with_key_points(BITS.to_vec());
        let mut chart = ChartBuilder::on(&plot)
            .caption(title, ("sans-serif", 18))
            .margin(16)
            .x_label_area_size(40)
            .y_label_area_size(50)
            .build_cartesian_2d(items, bits)?;
        chart
            .configure_mesh()
            .x_desc("Items")
            .y_desc("Bits an item")
            .x_label_formatter(&|items| short(items.round() as u64))
            .y_label_formatter(&|bits| format!("{bits:.0}"))
            .label_style(font)
            .bold_line_style(BLACK.mix(0.1))
            .light_line_style(TRANSPARENT)
            .draw()?;
        for (row, line) in lines.iter().enumerate() {
            let stroke = line.colour.stroke_width(2);
            let path: Vec<_> =
                line.points.iter().map(|&(items, bits)| (items as f64, bits)).collect();
            chart.draw_series([PathElement::new(path, stroke)])?;
            let middle = 60 + 22 * row as i32;
            legend.draw(&PathElement::new([(0, middle), (20, middle)], stroke))?;
            let text = TextStyle::from(font).pos(Pos::new(HPos::Left, VPos::Center));
            legend.draw_text(&line.name, &text, (26, middle))?;
        }
    }
    Ok(canvas.present()?)
}
