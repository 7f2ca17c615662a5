package main

import (
	"crypto/rand"
	"strings"
)

// scan looks for secrets in the medium tree, where one has been planted.
func (b *bench) scan() {
	const planted = "planted.txt"
	finding := func(name string, w *workspace, found int, argv ...string) contestant {
		w.write(planted, []byte("ghp_"+strings.ToLower(rand.Text())[:18]+rand.Text()[:18]+"\n"))
		return contestant{name: name, turn: func() {
			report := b.exec(command{dir: w.dir, argv: argv, exits: []int{found}, timed: true})
			b.expect(strings.Contains(report, `"`+planted+`"`), "%s did not find the planted token", name)
		}}
	}
	ours := b.plain(medium(), "sprawl")
	contestants := []contestant{finding("sprawl", ours, 5, ours.argv("scan")...)}
	if b.has("gitleaks") {
		peer := finding("gitleaks (1 run)", b.plain(medium(), "git"), 1,
			"gitleaks", "dir", "--no-banner", "--redact", "--report-format", "json", "--report-path", "-", ".")
		peer.once = true
		contestants = append(contestants, peer)
	}
	b.race(race{"scan, medium", target{speedup: 120}, 1, 5}, contestants...)
}
