// Package torture holds no product code. Its tests try to make sprawl lose
// work: by failing every disk operation in turn, and by crowding a repository.
//
// A seeded share runs with the other tests, and everything with -tags torture.
// SPRAWL_TEST_STORE=git runs them on stores in git, and -short thins them out.
package torture
