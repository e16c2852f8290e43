echo tea
