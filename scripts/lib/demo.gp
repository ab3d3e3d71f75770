# Draws the histories of scripts/demo.sh from the current folder: into errors.png, and then as text.
set datafile separator comma
set logscale xy
set format y "%.0e"
set xlabel "seconds"
set tics nomirror
unset mxtics
unset mytics
set key bottom left

# A row of Gauss-Newton's history may be a trial that it then rejects, so the least error is drawn.
so_far = NaN
least(error) = (so_far = so_far < error ? so_far : error)

array problems = ["burgers", "poisson"]
array equations = ["Burgers' equation", "Poisson's equation"]
array methods = ["adam soap", "adam gauss_newton"]
do for [as_text = 0:1] {
  if (as_text) {
    set terminal dumb size 100, 26 nofeed
    set output
  } else {
    set terminal pngcairo size 1000, 420
    set output "errors.png"
  }
  set multiplot layout 1, 2
  do for [k = 1:2] {
    set title equations[k].": least RMS error"
    plot for [method in methods[k]] so_far = NaN, problems[k]."_".method."/history.csv" \
         using "seconds":(least(column("rms_error"))) with lines linewidth 2 title method noenhanced
  }
  unset multiplot
}
