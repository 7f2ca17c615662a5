package main

import (
	"fmt"
	"slices"
	"strings"
)

type workload struct {
	name string
	run  func(*bench)
}

// workloads lists everything that is measured, in the order of the report.
func workloads() []workload {
	all := []workload{
		{"edits-small", func(b *bench) { b.edits(small(), target{speedup: 2}) }},
		{"edits-medium", func(b *bench) { b.edits(medium(), target{speedup: 2}) }},
		{"edits-large", func(b *bench) { b.edits(large(), target{speedup: 2.5}) }},
		{"staged-large", func(b *bench) { b.afterGit(large()) }},
		{"staged-disk", (*bench).stagingDisk},
		{"named", (*bench).named},
		{"watched", (*bench).watched},
		{"first-medium", func(b *bench) { b.first(medium(), 3, target{speedup: 2, memory: 256 * mib}) }},
		{"first-large", func(b *bench) { b.first(large(), 1, target{speedup: 2, memory: 256 * mib}) }},
		{"first-committed-medium", func(b *bench) { b.firstCommitted(medium(), 5) }},
		{"first-committed-large", func(b *bench) { b.firstCommitted(large(), 3) }},
		{"init", (*bench).initial},
		{"idle", (*bench).idle},
		{"rewind-3", func(b *bench) { b.rewind(3, quickRuns) }},
		{"rewind-1000", func(b *bench) { b.rewind(1000, 5) }},
		{"fork", func(b *bench) { b.fork(medium()) }},
		{"database", (*bench).database},
		{"recover", (*bench).recovery},
		{"scan", (*bench).scan},
		{"bundle-medium", func(b *bench) { b.bundle(medium()) }},
		{"bundle-history", func(b *bench) { b.bundle(history()) }},
		{"guard", (*bench).guard},
		{"hook", (*bench).hook},
		{"conversation-medium", func(b *bench) { b.conversation(medium()) }},
		{"conversation-large", func(b *bench) { b.conversation(large()) }},
		{"http", (*bench).http},
	}
	for _, t := range untuned() {
		all = append(all, workload{"untuned-" + t.name, func(b *bench) {
			b.edits(t, target{speedup: 2})
			b.first(t, 1, target{})
		}})
	}
	all = append(all, workload{"soak", (*bench).soak})
	for _, t := range append([]tree{small(), large()}, untuned()...) {
		all = append(all, workload{"commands-" + t.name, func(b *bench) { b.commands(t) }}, workload{"routes-" + t.name, func(b *bench) { b.routes(t) }})
	}
	return all
}

// choose picks workloads by a list such as "edits,first-medium". An empty one picks all.
func choose(all []workload, list string) ([]workload, error) {
	if list == "" {
		return all, nil
	}
	var known, picked []string
	for _, w := range all {
		known = append(known, w.name)
	}
	for word := range strings.SplitSeq(list, ",") {
		word = strings.TrimSpace(word)
		before := len(picked)
		for _, name := range known {
			if name == word || strings.HasPrefix(name, word+"-") {
				picked = append(picked, name)
			}
		}
		if len(picked) == before {
			return nil, fmt.Errorf("there is no workload %q; choose from %s", word, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool { return !slices.Contains(picked, w.name) }), nil
}
