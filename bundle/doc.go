// Package bundle moves a workspace with its history, whole or not at all.
//
// A bundle is a plain folder with no link in it:
//
//	MANIFEST.json         counts, and the mode and digest of every other file
//	ledger/  cas/         the timeline
//	city/                 the working files
//	history/history.pack  every object that a ref reaches
//	history/refs          HEAD, then every ref
//
// [Export] only reads the workspace and takes no lock, so other runs go on
// checkpointing. [Restore] trusts nothing in a bundle: it makes a fresh
// repository, into which only checked objects, refs and three settings enter.
// Both build beside their destination, sync, and rename, so after a failure or
// a crash the destination is absent or empty. It cannot be a mount point.
//
// An unchanged workspace exports the same bytes. An unreadable path, or an object
// missing from git's own history, fails the export. Modes come from the manifest, so
// a bundle may cross a filesystem that keeps none. A step that was open arrives
// closed as interrupted.
//
// The digests reveal damage. They are no signature: whoever can rewrite a
// bundle can rewrite its manifest.
package bundle
