//go:build unix && torture

package torture_test

const full = true
