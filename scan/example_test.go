package scan_test

import (
	"fmt"
	"log"

	"github.com/sprawlctl/sprawl/scan"
)

func Example() {
	scanner, err := scan.New(scan.Options{
		Rules: []scan.Rule{{Name: "acme-key", Pattern: `acme_[0-9a-f]{12}`}},
		Allow: []string{"testdata/"},
	})
	if err != nil {
		log.Fatal(err)
	}
	committed := "fixture: acme_7f3a91c04be2\n"
	edited := committed + "live: acme_d05e8b27a6f1\n"

	known := scanner.Bytes("config.yml", []byte(committed))
	found := scanner.Bytes("config.yml", []byte(edited))
	fmt.Println(scan.Without(found, known))
	fmt.Println(scanner.MaskArgs([]string{"deploy", "--token", "sesame"}))
	// Output:
	// [config.yml:33+17 line 2 acme-key]
	// [deploy --token [redacted]]
}
