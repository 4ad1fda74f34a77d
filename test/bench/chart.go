package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws gains as bars on a logarithmic axis. They begin at 1, so that a loss points the other way.
func chart(gains []gain) string {
	const width, left, right, top, rowHeight, barHeight = 800, 290, 740, 74, 30, 11
	colours, legend := [2]string{"#1f5fa8", "#e39b3b"}, [2]string{"embedded store", "on etcd"}
	least, most := 1.0, 10.0
	for _, g := range gains {
		for _, ratio := range g.ratios {
			if ratio > 0 {
				least, most = min(least, ratio), max(most, ratio)
			}
		}
	}
	x := func(ratio float64) float64 { return left + (right-left)*math.Log(ratio/least)/math.Log(most/least) }
	bottom := top + rowHeight*len(gains)

	var svg strings.Builder
	text := func(x float64, y int, anchor, content string) {
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(content))
	}
	box := func(from, to float64, y, height int, colour string) {
		fmt.Fprintf(&svg, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", min(from, to), y, max(1, math.Abs(to-from)), height, colour)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" font-family="sans-serif" font-size="12" fill="#222">`+"\n", width, bottom+12)
	box(0, width, 0, bottom+12, "#fff")
	text(width/2, 20, "middle", "How many times less CPU, time or memory keelson takes than kube-apiserver with etcd")
	for i, name := range legend {
		at := float64(left + 140*i)
		box(at, at+barHeight, 32, barHeight, colours[i])
		text(at+barHeight+5, 42, "start", name)
	}
	for _, tick := range []float64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000} {
		if tick <= most {
			box(x(tick), x(tick), top-4, bottom-top+4, "#ddd")
			text(x(tick), top-9, "middle", fmt.Sprint(tick, times))
		}
	}
	for row, g := range gains {
		y := top + rowHeight*row
		text(left-8, y+barHeight+4, "end", g.label)
		for i, ratio := range g.ratios {
			if ratio > 0 {
				box(x(1), x(ratio), y+(barHeight+1)*i, barHeight, colours[i])
				text(max(x(1), x(ratio))+4, y+(barHeight+1)*i+barHeight-1, "start", rounded(ratio)+times)
			}
		}
	}
	return svg.String() + "</svg>\n"
}
