"""From folders of pictures to the rows that a fit takes."""
