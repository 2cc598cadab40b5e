# The library's figures on R's graphics devices. Their SVG has only the elements `path`, `ellipse` and `text`, one on
# each line, in absolute coordinates.

curve_point_count <- 48L

#' Plot a fit or a result
#'
#' Draws the figures of a report on the current graphics device. Those of a fit include its path diagram and its
#' residuals. Those of a result include the distributions behind cutoffs, the scree plot, and a study's rejection rates.
#'
#' @param x A fit from [esem()], or an [esem_result].
#' @param which The positions of the figures to draw, or `NULL` for all.
#' @param ... Not used.
#' @return A data frame with the `title`, `caption` and `svg` of every figure, invisibly.
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", holzinger)
#' figures <- plot(fit)
#' figures$title
#' @export
plot.esem_fit <- function(x, which = 1L, ...) {
  reject_arguments(...)
  draw_figures(resolve_report(x, no_cutoffs = TRUE), which)
}

#' @rdname plot.esem_fit
#' @export
plot.esem_result <- function(x, which = 1L, ...) {
  draw_figures(resolve_report(x, ...), which)
}

draw_figures <- function(pointer, positions) {
  figures <- do.call(rbind, lapply(run_query(pointer, "figures"), list2DF))
  if (is.null(figures)) stop_argument("x", "its report has no figures")
  positions <- positions %||% seq_len(nrow(figures))
  if (!is.numeric(positions) || !all(positions %in% seq_len(nrow(figures)))) {
    stop_argument("which", "expected positions from 1 to ", nrow(figures), ", got ", deparse1(positions))
  }
  if (length(positions) > 1L && grDevices::dev.interactive(orNone = TRUE)) {
    was_asking <- grDevices::devAskNewPage(TRUE)
    on.exit(grDevices::devAskNewPage(was_asking))
  }
  for (position in positions) draw_svg(figures$svg[[position]], figures$title[[position]])
  invisible(figures)
}

draw_svg <- function(svg, title) {
  previous <- graphics::par(mar = c(0.5, 0.5, 2.5, 0.5), xpd = NA)
  on.exit(graphics::par(previous))
  frame <- parse_numbers(read_attribute(svg, "viewBox"))
  graphics::plot.new()
  graphics::plot.window(frame[[1L]] + c(0, frame[[3L]]), frame[[2L]] + c(frame[[4L]], 0), asp = 1)
  graphics::title(main = adapt_text(title), cex.main = 1)
  inches_per_pixel <- 1 / graphics::xinch(1)
  foreground <- read_attribute(svg, "fill")
  for (element in regmatches(svg, gregexpr("<(path|ellipse|text) [^>]*>[^<]*", svg))[[1L]]) {
    if (startsWith(element, "<text")) {
      draw_text(element, inches_per_pixel, foreground)
    } else {
      draw_shape(element, inches_per_pixel)
    }
  }
}

# Returns the first attribute called `name` in `element`.
read_attribute <- function(element, name, default = NULL) {
  match <- regmatches(element, regexec(paste0(" ", name, "=\"([^\"]*)\""), element))[[1L]]
  if (length(match) == 0L) default else match[[2L]]
}

read_numbers <- function(element, names) {
  vapply(names, function(name) as.numeric(read_attribute(element, name)), 0)
}

parse_numbers <- function(text) {
  as.numeric(strsplit(text, "[ ,]+")[[1L]])
}

draw_shape <- function(element, inches_per_pixel) {
  path <- read_attribute(element, "d")
  points <- if (is.null(path)) trace_ellipse(element) else trace_path(path)
  fill <- read_attribute(element, "fill")
  stroke <- read_attribute(element, "stroke", NA)
  # R's unit of line width is 1/96 inch.
  width <- as.numeric(read_attribute(element, "stroke-width", 1)) * inches_per_pixel * 96
  line_type <- convert_dashes(element)
  if (is.null(path) || endsWith(path, "Z")) {
    opacity <- as.numeric(read_attribute(element, "fill-opacity", 1))
    colour <- if (fill == "none") NA else grDevices::adjustcolor(fill, opacity)
    graphics::polygon(points, col = colour, border = stroke, lwd = width, lty = line_type)
  } else {
    graphics::lines(points, col = stroke, lwd = width, lty = line_type)
  }
}

# R specifies dashes and gaps as hexadecimal multiples of the line width.
convert_dashes <- function(element) {
  dashes <- read_attribute(element, "stroke-dasharray")
  if (is.null(dashes)) {
    return("solid")
  }
  multiples <- round(parse_numbers(dashes) / read_numbers(element, "stroke-width"))
  paste(sprintf("%X", pmin(pmax(multiples, 1), 15)), collapse = "")
}

trace_ellipse <- function(element) {
  geometry <- read_numbers(element, c("cx", "cy", "rx", "ry"))
  angles <- seq(0, 2 * pi, length.out = curve_point_count)
  cbind(geometry[["cx"]] + geometry[["rx"]] * cos(angles), geometry[["cy"]] + geometry[["ry"]] * sin(angles))
}

# Returns the points of a path as a matrix with two columns.
trace_path <- function(path) {
  points <- NULL
  for (command in regmatches(path, gregexpr("[MLHVC][^A-Z]*", path))[[1L]]) {
    numbers <- parse_numbers(substring(command, 2L))
    current <- points[NROW(points), ]
    added <- switch(substr(command, 1L, 1L),
      H = c(numbers, current[[2L]]),
      V = c(current[[1L]], numbers),
      C = trace_cubic_curve(matrix(c(current, numbers), ncol = 2L, byrow = TRUE)),
      matrix(numbers, ncol = 2L, byrow = TRUE)
    )
    points <- rbind(points, added)
  }
  points
}

# The Bernstein polynomials that weight the control points are binomial probabilities.
trace_cubic_curve <- function(control_points) {
  fractions <- seq(0, 1, length.out = curve_point_count)
  outer(fractions, 0:3, function(fraction, index) stats::dbinom(index, 3L, fraction)) %*% control_points
}

draw_text <- function(element, inches_per_pixel, foreground) {
  position <- read_numbers(element, c("x", "y"))
  transform <- read_attribute(element, "transform")
  if (!is.null(transform)) {
    # The only transform is rotate(-90 x,y).
    centre <- parse_numbers(gsub("^rotate\\(-90 |\\)$", "", transform))
    position <- centre + c(position[[2L]] - centre[[2L]], centre[[1L]] - position[[1L]])
  }
  font_points <- read_numbers(element, "font-size") * inches_per_pixel * 72
  graphics::text(
    position[[1L]], position[[2L]], adapt_text(unescape_xml(sub("^[^>]*>", "", element))),
    adj = c(c(start = 0, middle = 0.5, end = 1)[[read_attribute(element, "text-anchor", "middle")]], 0),
    cex = font_points / (graphics::par("ps") * graphics::par("cex")),
    col = read_attribute(element, "fill", foreground),
    font = if (is.null(read_attribute(element, "font-weight"))) 1L else 2L,
    srt = if (is.null(transform)) 0 else 90
  )
}

unescape_xml <- function(text) {
  replace_all(text, c("&lt;", "&gt;", "&quot;", "&amp;"), c("<", ">", "\"", "&"))
}

# The standard fonts of the pdf and postscript devices have only Latin-1.
adapt_text <- function(text) {
  if (!names(grDevices::dev.cur()) %in% c("pdf", "postscript")) {
    return(text)
  }
  symbols <- c("\u2212", "\u2013", "\u2026", "\u2264", "\u2265", "\u03c7", "\u0394")
  text <- replace_all(text, symbols, c("-", "-", "...", "<=", ">=", "chi", "Delta "))
  gsub("[^\u0020-\u00ff]", "?", text, perl = TRUE)
}

replace_all <- function(text, patterns, replacements) {
  for (index in seq_along(patterns)) text <- gsub(patterns[[index]], replacements[[index]], text, fixed = TRUE)
  text
}
