<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- One rank on each host. A message crosses two links, so it takes 2 µs plus its time at 10 GB/s. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-4095" speed="1Gf" bw="10GBps" lat="1us"
           sharing_policy="SPLITDUPLEX"/>
</platform>
