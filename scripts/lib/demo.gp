# Draws the histories of scripts/demo.sh from the current folder: into errors.png, and then as text.
set datafile separator comma
set logscale y
set format y "%.0e"
set xlabel "seconds"

history(run) = run."/history.csv"
do for [as_text = 0:1] {
  if (as_text) {
    set terminal dumb size 100, 26 nofeed
    set output
  } else {
    set terminal pngcairo size 1000, 420
    set output "errors.png"
  }
  set multiplot layout 1, 2
  set title "Burgers' equation: RMS error"
  plot history("burgers_adam") using "seconds":"rms_error" with lines linewidth 2 title "Adam", \
       history("burgers_soap") using "seconds":"rms_error" with lines linewidth 2 title "SOAP"
  set title "Poisson's equation: RMS error"
  plot history("poisson_adam") using "seconds":"rms_error" with lines linewidth 2 title "Adam", \
       history("poisson_gauss_newton") using "seconds":"rms_error" with lines linewidth 2 \
       title "Gauss-Newton"
  unset multiplot
}
