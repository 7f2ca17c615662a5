package stage

// Replay returns the file that pieces make.
func Replay(content Content, pieces []string) ([]byte, error) { return content.replay(pieces) }
