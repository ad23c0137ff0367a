module models

go 1.22
