package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws each job's median times as bars, each job to its own scale.
func chart(timings []timing) string {
	const width, labelWidth, barWidth, line = 760, 250, 430, 22
	longest := map[string]float64{}
	for _, t := range timings {
		longest[t.job] = max(longest[t.job], t.seconds.median())
	}
	var body strings.Builder
	y := 26
	fmt.Fprintf(&body, `<text x="16" y="%d" fill="#57606a">Median seconds; shorter is faster. The source is a simulator.</text>`+"\n", y)
	for i, t := range timings {
		if i == 0 || timings[i-1].job != t.job {
			y += line * 3 / 2
			fmt.Fprintf(&body, `<text x="16" y="%d" font-weight="bold">%s</text>`+"\n", y, html.EscapeString(t.job))
		}
		y += line
		colour, length := "#afb8c1", t.seconds.median()/longest[t.job]*barWidth
		if t.who == "Syphon" {
			colour = "#0969da"
		}
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="15" rx="2" fill="%s"/><text x="%.0f" y="%[2]d">%[9]s</text>`+"\n",
			labelWidth-10, y, html.EscapeString(t.who), labelWidth, y-12, length, colour, labelWidth+length+8, number(t.seconds.median()))
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+line, body.String())
}
