package fsguard

import "time"

// Tick is a wide bound on one tick of a filesystem's clock, where that keeps parts of
// a second.
const Tick = 20 * time.Millisecond

// SettledAt reports whether any change after now, a time by the filesystem's own clock
// in nanoseconds, must change the stat. Within one tick of the last change it need not,
// which is git's racy-timestamp rule.
func (st Stat) SettledAt(now int64) bool {
	const second = int64(time.Second)
	tick := int64(Tick)
	if st.Mtime%second == 0 && st.Ctime%second == 0 {
		tick = 2 * second
	}
	recent := now - tick
	return st.Ctime < recent && (st.Mtime < recent || st.Mtime > now+3600*second)
}
