// Package ground holds the tests that put sprawlctl on hard ground: power cuts
// and full disks on real ext4, exFAT, Wine, and very large workspaces.
//
// They run on Linux, with "make torture". Most need root and loop devices, and
// skip without them. They touch only filesystem images that they make themselves.
package ground
