# Draws the logs of the example "surrogate" from the current folder: into losses.png, and as text.
set datafile separator comma
set logscale y
set format y "%.0e"
set title "Loss on states that the network has not yet seen"
set xlabel "steps"
set xrange [0:5000]
set tics nomirror
unset mytics
set key outside right
set linetype 5 linecolor "black"  # in place of yellow

# Each step has new states, so the loss scatters. This is a running geometric mean over 30 steps.
smoothed(loss) = (mean = $0 == 0 ? log(loss) : mean + (log(loss) - mean) / 30, exp(mean))

do for [as_text = 0:1] {
  if (as_text) {
    set terminal dumb size 100, 30 nofeed
    set output
  } else {
    set terminal pngcairo size 760, 380
    set output "losses.png"
  }
  plot for [method in "adam muon shampoo kfac soap"] method.".csv" \
       using "step":(smoothed(column("objective"))) with lines linewidth 2 title method
}
